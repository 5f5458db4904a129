// Works out, from where each kernel was timed and where it failed, the shapes on which it is not
// offered and those on which it ranks last. docs/reference/selection.md gives the rules.
#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "importer/writer/bucket_program.h"
#include "importer/writer/contents.h"
#include "importer/writer/family_compiler.h"
#include "lib/problem/variables.h"
#include "lib/store/regions.h"

namespace planreg::internal {
namespace {

using schema::RegionTest;
using Shapes = std::vector<size_t>;  // Positions among the bucket's problems.

// A variable of the bucket's problems.
struct ShapeKey {
  std::string name;
  bool is_size = true;         // Otherwise it is a code, such as a type, whose order means nothing.
  std::vector<double> values;  // By shape.
  std::set<double> distinct;
};

struct KeyTest {
  const ShapeKey* key = nullptr;
  RegionTest test = RegionTest::Equal;
  double bound = 0;

  bool operator()(size_t shape) const { return Passes(key->values[shape], test, bound); }
};

// Those with the fewest values come first. A kernel is most often compiled for one of these.
std::vector<ShapeKey> ListShapeKeys(const DraftBucket& bucket) {
  const std::string& signature = bucket.name.signature;
  const bool is_custom = !SizeNamesOf(signature).empty();
  std::vector<ShapeKey> keys;
  for (const std::string& name : VariableNames(signature)) {
    const Variable variable = *FindVariable(signature, name);
    if (variable.is_launch_constant || (is_custom && !variable.is_integer)) continue;
    const bool is_layout = name == "src_layout" || name == "wei_layout" || name == "dst_layout";
    ShapeKey key{name, !variable.is_trait && !is_layout};
    for (const auto& [hash, draft] : bucket.problems)
      key.values.push_back(ReadVariable(draft.problem, variable.id));
    key.distinct.insert(key.values.begin(), key.values.end());
    if (key.is_size || key.distinct.size() > 1) keys.push_back(std::move(key));
  }
  std::stable_sort(keys.begin(), keys.end(), [](const ShapeKey& a, const ShapeKey& b) {
    return a.distinct.size() < b.distinct.size();
  });
  return keys;
}

void AddRegion(std::span<const KeyTest> tests, bool has_failed, schema::DescriptorT* descriptor) {
  auto& region = descriptor->regions.emplace_back(std::make_unique<schema::RegionT>());
  region->has_failed = has_failed;
  for (const KeyTest& test : tests) {
    auto& condition = region->conditions.emplace_back(std::make_unique<schema::RegionConditionT>());
    condition->variable = test.key->name;
    condition->test = test.test;
    condition->value = test.bound;
  }
}

// Tests that the failed shape passes and some working one does not. Each reaches right up to the
// working shapes: a slower pick costs less than one that cannot run.
std::vector<KeyTest> TestsThatSeparate(const ShapeKey& key, size_t failed, const Shapes& working) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr int kLargestAlignment = 128;
  const double value = key.values[failed];
  double below = -kInfinity;
  double above = kInfinity;
  for (const size_t shape : working) {
    if (key.values[shape] < value) below = std::max(below, key.values[shape]);
    if (key.values[shape] > value) above = std::min(above, key.values[shape]);
  }
  if (below == -kInfinity && above == kInfinity) return {};
  if (!key.is_size) return {{&key, RegionTest::Equal, value}};
  std::vector<KeyTest> tests;
  if (below > -kInfinity) tests.push_back({&key, RegionTest::Above, below});
  if (above < kInfinity) tests.push_back({&key, RegionTest::Below, above});
  for (int multiple = kLargestAlignment; multiple > 1; multiple /= 2) {
    const KeyTest test{&key, RegionTest::NotMultiple, static_cast<double>(multiple)};
    if (test(failed) && std::none_of(working.begin(), working.end(), test)) tests.push_back(test);
  }
  return tests;
}

// The test that best keeps failed shapes and drops working ones, and then any that do as well on
// other keys with as few values. Empty if no key tells the first failed shape from the working.
std::vector<KeyTest> BestTests(std::span<const ShapeKey> keys, const Shapes& failed,
                               const Shapes& working) {
  std::vector<KeyTest> best;
  double best_score = 0;
  for (const ShapeKey& key : keys) {
    for (const KeyTest& test : TestsThatSeparate(key, failed[0], working)) {
      const auto kept = static_cast<double>(std::count_if(failed.begin(), failed.end(), test));
      const auto wrong = static_cast<double>(std::count_if(working.begin(), working.end(), test));
      const double score = kept * kept / (kept + wrong);
      if (score > best_score) {
        best = {test};
        best_score = score;
      } else if (score == best_score && wrong == 0 && best.back().key != &key &&
                 best.back().key->distinct.size() == key.distinct.size()) {
        best.push_back(test);
      }
    }
  }
  return best;
}

// Covers the failed shapes with regions that hold no working one, a region at a time.
void AddFailedRegions(std::span<const ShapeKey> keys, Shapes failed, const Shapes& working,
                      schema::DescriptorT* descriptor) {
  while (!failed.empty()) {
    Shapes failed_inside = failed;
    Shapes working_inside = working;
    std::vector<KeyTest> region;
    std::vector<KeyTest> best;
    while (!working_inside.empty() &&
           !(best = BestTests(keys, failed_inside, working_inside)).empty()) {
      const KeyTest& test = region.emplace_back(best[0]);
      std::erase_if(failed_inside, std::not_fn(test));
      std::erase_if(working_inside, std::not_fn(test));
    }
    if (region.empty()) {
      // With no working shape to compare it with, a failure speaks only for its own.
      for (const ShapeKey& key : keys)
        region.push_back({&key, RegionTest::Equal, key.values[failed[0]]});
    } else if (region.size() == 1 && best.size() > 1) {
      // The table cannot tell which of these keys is the cause.
      for (const KeyTest& test : std::span(best).subspan(1))
        AddRegion({&test, 1}, true, descriptor);
    }
    AddRegion(region, true, descriptor);
    std::erase_if(failed, [&](size_t shape) {
      return std::all_of(region.begin(), region.end(),
                         [&](const KeyTest& test) { return test(shape); });
    });
  }
}

// The chance that `count` shapes, drawn from `total`, all lie among a given `part` of them.
double ChanceOfAllAmong(size_t count, size_t part, size_t total) {
  double chance = 1;
  for (size_t i = 0; i < count; ++i)
    chance *= static_cast<double>(part - i) / static_cast<double>(total - i);
  return chance;
}

// `tried` are the kernel's shapes. `rivals` counts the timings of each shape, and is 0 for a shape
// that has too few to show who was left out.
void AddUntriedRegions(const ShapeKey& key, const Shapes& tried, std::span<const size_t> rivals,
                       schema::DescriptorT* descriptor) {
  constexpr size_t kFewValues = 8;
  constexpr double kTooUnlikely = 1e-4;
  if (!key.is_size || key.distinct.size() > std::min(kFewValues, key.values.size() / 2)) return;
  std::set<double> seen;
  size_t tried_count = 0;
  for (const size_t shape : tried) {
    seen.insert(key.values[shape]);
    tried_count += rivals[shape] > 0 ? 1 : 0;
  }
  std::map<double, size_t> unseen;  // With the rivals' timings there.
  size_t seen_count = 0;
  size_t total = 0;
  for (size_t shape = 0; shape < rivals.size(); ++shape) {
    if (rivals[shape] == 0) continue;
    ++total;
    if (seen.contains(key.values[shape])) {
      ++seen_count;
    } else {
      unseen[key.values[shape]] += rivals[shape];
    }
  }
  std::erase_if(unseen, [](const auto& entry) { return entry.second < 2; });
  // A sparse table has gaps by chance. This one counts if it is the kernel's only gap, or is too
  // large for chance.
  const bool is_only_gap = tried_count == seen_count && tried_count >= 2;
  if (unseen.empty() ||
      !(is_only_gap || ChanceOfAllAmong(tried_count, seen_count, total) < kTooUnlikely)) {
    return;
  }
  const auto add = [&](RegionTest test, double bound) {
    const KeyTest region{&key, test, bound};
    AddRegion({&region, 1}, false, descriptor);
  };
  const double low = *seen.begin();
  const double high = *seen.rbegin();
  if (unseen.begin()->first < low) add(RegionTest::Below, low);
  for (const auto& [value, count] : unseen) {
    if (value > low && value < high) add(RegionTest::Equal, value);
  }
  if (unseen.rbegin()->first > high) add(RegionTest::Above, high);
}

std::vector<size_t> CountRivals(const DraftBucket& bucket,
                                const std::map<Hash128, size_t>& positions) {
  std::vector<size_t> counts(positions.size());
  for (const auto& [name, kernel] : bucket.kernels) {
    for (const auto& [hash, sample] : kernel.samples) ++counts[positions.at(hash)];
  }
  std::vector<size_t> sorted = counts;
  std::sort(sorted.begin(), sorted.end());
  for (size_t& count : counts) count = 2 * count < sorted[sorted.size() / 2] ? 0 : count;
  return counts;
}

// Where a kernel's reqs rule it out, they explain the gap, which then says nothing of other shapes.
std::vector<size_t> RivalsWithinReqs(const DraftBucket& bucket, const DeviceFacts& device,
                                     const DraftKernel& kernel, std::vector<size_t> rivals) {
  if (kernel.descriptor.given_reqs.empty()) return rivals;
  schema::DescriptorT descriptor = kernel.descriptor;
  BucketProgram reqs(bucket.name.signature);
  if (!reqs.Add(bucket.FamilyOf(kernel), {}, &descriptor).ok()) return rivals;
  const Result<Program> program = Program::Load(*reqs.Finish(), bucket.name.signature, 0, 0);
  auto count = rivals.begin();
  for (const auto& [hash, draft] : bucket.problems) {
    if (program.ok() && !Holds(program->EvaluateOne(descriptor.fits, {&draft.problem, &device})))
      *count = 0;
    ++count;
  }
  return rivals;
}

}  // namespace

void FindRegions(const DeviceFacts& device, DraftBucket* bucket) {
  const std::vector<ShapeKey> keys = ListShapeKeys(*bucket);
  std::map<Hash128, size_t> positions;
  for (const auto& [hash, problem] : bucket->problems) positions.emplace(hash, positions.size());
  const std::vector<size_t> rivals = CountRivals(*bucket, positions);
  for (auto& [name, kernel] : bucket->kernels) {
    kernel.descriptor.regions.clear();
    Shapes failed;
    Shapes working;
    Shapes tried;
    for (const auto& [hash, failure] : kernel.failures) {
      tried.push_back(positions.at(hash));
      if (kernel.CannotRun(hash)) failed.push_back(tried.back());
    }
    for (const auto& [hash, sample] : kernel.samples) {
      if (!kernel.failures.contains(hash)) tried.push_back(positions.at(hash));
      if (!kernel.CannotRun(hash)) working.push_back(positions.at(hash));
    }
    AddFailedRegions(keys, failed, working, &kernel.descriptor);
    // A family's reqs say where it works, and a stated cost needs no timings.
    const Family& family = bucket->FamilyOf(kernel);
    if (!family.record.is_external || HasStatedCost(family) || working.empty()) continue;
    const std::vector<size_t> met = RivalsWithinReqs(*bucket, device, kernel, rivals);
    for (const ShapeKey& key : keys) AddUntriedRegions(key, tried, met, &kernel.descriptor);
  }
}

}  // namespace planreg::internal
