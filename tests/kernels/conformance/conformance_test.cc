// Runs every built-in family against oneDNN on seeded ragged problems, with poisoned outputs and
// guard zones. A case is one descriptor with one set of traits, and so costs one compilation.
//
//   PLANREG_TEST_BACKEND  opencl (the default) or cuda
//   PLANREG_TEST_DEVICE   cpu (the default), gpu or a name
//   PLANREG_FAMILY        only families whose name holds this
//   PLANREG_CASES         cases for each family; "all" takes each preset descriptor once, and more
//   PLANREG_SEED          another draw of cases
//   PLANREG_SHARD         "I/N" runs every Nth case from I, which counts from 0
//   PLANREG_MEMORY_CHECKER=1  few problems and no guard zones, for oclgrind or compute-sanitizer
#include <fmt/format.h>

#include <iostream>
#include <set>

#include "importer/operations/draw.h"
#include "importer/tuner/device/checker.h"
#include "importer/tuner/manifests/space.h"
#include "importer/tuner/search/neighbours.h"
#include "lib/problem/normal.h"
#include "lib/problem/trait_words.h"
#include "tests/importer/operations/draw_traits.h"
#include "tests/kernels/conformance/repeat.h"
#include "tests/support/backend.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

using testing::RequireOk;
using testing::Setting;
using testing::Value;

const bool kUnderMemoryChecker = Setting("PLANREG_MEMORY_CHECKER", "0") == "1";
// oclgrind interprets kernels, whereas compute-sanitizer runs them on the GPU.
const bool kIsInterpreted = kUnderMemoryChecker && testing::TestDevice() != "gpu";

// One problem for each operation, direction and input size. Plain f32 comes first.
std::vector<Problem> Prototypes() {
  std::vector<Problem> problems;
  for (const std::string type : {"f32", "f16", "s8"}) {
    for (const std::string direction : {"FWD_I", "BWD_D", "BWD_W"}) {
      if (type == "s8" && direction != "FWD_I") continue;
      const std::string options = " --dir=" + direction + " --dt=" + type;
      for (const std::string operation : {"conv", "conv", "conv", "deconv"}) {
        problems.push_back(Value(Problem::Parse(operation + options + " mb2ic8ih6oc8kh3ph1")));
      }
      problems.push_back(Value(Problem::Parse("ip" + options + " mb4ic8oc8")));
    }
    for (const std::string direction : {"FWD_D", "BWD_DW"}) {
      if (type == "s8") continue;
      problems.push_back(Value(Problem::Parse(
          fmt::format("bnorm --dir={} --dt={} --tag=any --flags=CH mb2ic8ih6", direction, type))));
    }
    problems.push_back(Value(Problem::Parse("matmul --dt=" + type + " 4x8:8x4")));
    for (const std::string tags :
         {"abcdef --dtag=acdebf", "acdebf --dtag=abcdef", "abcdef --dtag=adefcb",
          "aBcdef16b --dtag=acdebf", "abcdef --dtag=ABcdef4b8a2b", "axb --dtag=axB16b",
          "abxc --dtag=abxC16c", "abcdfe --dtag=abcdfE16e", "abcdef --dtag=abcdeF16f"}) {
      problems.push_back(
          Value(Problem::Parse(fmt::format("reorder --dt={} --stag={} 2x20x3x4x5x2", type, tags))));
    }
  }
  return problems;
}

// Only a kernel that refuses strict f32 is held to the wider tolerance of tf32.
bool CanRelax(const Problem& problem) {
  return problem.operation() != "reorder" && problem.traits().src_type == DataType::kF32;
}

Problem WithTf32(const Problem& problem) {
  Traits traits = problem.traits();
  traits.math_mode = MathMode::kTf32;
  return Value(internal::WithTraits(problem, traits));
}

DeviceInfo LargeGpu(const std::string& vendor, uint64_t compute_capability) {
  return {.name = "GPU",
          .vendor = vendor,
          .compute_units = 132,
          .max_threads = 1024,
          .max_local_bytes = 48 << 10,
          .max_buffer_bytes = uint64_t{1} << 34,
          .compute_capability = compute_capability};
}

class Suite {
 public:
  Suite()
      : families_(Value(LoadBuiltInFamilies())),
        queue_(testing::OpenTestQueue()),
        checker_(queue_.get()) {
    REQUIRE(sscanf(Setting("PLANREG_SHARD", "0/1").c_str(), "%zu/%zu", &shard_, &shard_count_) ==
            2);
    std::cout << "device: " << queue_->device().info.name << std::endl;
  }

  const std::vector<FamilyDefinition>& families() const { return families_; }

  void RunFamily(const FamilyDefinition& family) {
    std::vector<Problem> prototypes = Prototypes();
    std::erase_if(prototypes, [&](const Problem& problem) { return !family.Serves(problem); });
    const std::vector<ParameterValues> presets =
        LegalPresets(family, prototypes, queue_->device().info);
    if (presets.empty()) {
      INFO("only a family for NVIDIA's GPUs alone may have no legal preset here");
      CHECK(!LegalPresets(family, prototypes, LargeGpu("NVIDIA Corporation", 90)).empty());
      CHECK(LegalPresets(family, prototypes, LargeGpu("Another vendor", 0)).empty());
      return testing::ReportSkip(family.spec.name + " needs another GPU than " + device());
    }
    if (const Status status = CheckLaunchable(*queue_->device().backend, family.spec); !status.ok())
      return testing::ReportSkip(status.message());
    const std::string cases = Setting("PLANREG_CASES", "3");
    const size_t in_order = cases == "all" ? presets.size() : 1;
    const size_t wanted = cases == "all" ? presets.size() + 6 : std::stoul(cases);
    for (size_t index = 0; index < wanted; ++index) {
      if (case_count_++ % shard_count_ != shard_) continue;
      internal::Random random(internal::HashBytes(fmt::format("{} {} {}", family.spec.name, index,
                                                              Setting("PLANREG_SEED", "")))
                                  .low);
      const auto pick = [&](const auto& list) {
        return list[random.Between(0, std::ssize(list) - 1)];
      };
      // Presets come in order, then from anywhere; every other one is then a point near one.
      bool has_run = false;
      ParameterValues values;
      for (int attempt = 0; attempt < 100 && !has_run; ++attempt) {
        values = index < in_order ? presets[index] : pick(presets);
        if (index >= in_order && (index - in_order) % 2 == 1) {
          auto near = ProposeNear(family.space, {&values, 1}, &random);
          near.resize(std::min<size_t>(near.size(), 60));
          values = pick(near);
        }
        const bool is_plain = index == 0 && attempt == 0;
        Problem like = is_plain ? prototypes[0] : pick(prototypes);
        if (!is_plain && like.operation() != "reorder")
          like = Value(internal::WithTraits(like, DrawTraits(like, &random)));
        const uint64_t seed = random.Between(0, INT32_MAX);
        has_run = RunCase(family, values, like, seed) ||
                  (CanRelax(like) && RunCase(family, values, WithTf32(like), seed));
      }
      INFO("no ragged problem fits the values " << fmt::format("{}", fmt::join(values, " ")));
      CHECK(has_run);
    }
  }

 private:
  static std::vector<ParameterValues> LegalPresets(const FamilyDefinition& family,
                                                   const std::vector<Problem>& prototypes,
                                                   const DeviceInfo& info) {
    Writer writer;
    RequireOk(writer.AddDevice(info));
    Value(writer.AddFamily(family.spec));
    std::vector<ParameterValues> presets = Value(Enumerate(family.presets));
    std::erase_if(presets, [&](const ParameterValues& values) {
      return std::none_of(prototypes.begin(), prototypes.end(), [&](const Problem& like) {
        return writer.AddDescriptor(info.name, like, family.spec.name, values).ok();
      });
    });
    return presets;
  }

  // Plans may need reorders, which only timed kernels can serve. The time is never looked at.
  void AddReorders(Writer* writer) const {
    for (const FamilyDefinition& family : families_) {
      if (family.spec.operation != "reorder" || !family.spec.is_fallback) continue;
      Value(writer->AddFamily(family.spec));
      for (const DataType type : {DataType::kF32, DataType::kF16, DataType::kS8}) {
        const Problem copy = Value(internal::ReorderProblem(
            {2, 3, 1, 4, 5, 1}, type, Layout::Plain(), Layout::ChannelsLast()));
        const std::string name = Value(writer->AddDescriptor(device(), copy, family.spec.name,
                                                             Value(Enumerate(family.presets))[0]));
        RequireOk(writer->AddTiming(device(), name, copy, {.time_ns = 1000, .is_exact = false}));
      }
    }
  }

  // False if the values break a constraint, or no problem with these traits fits.
  bool RunCase(const FamilyDefinition& family, const ParameterValues& values, const Problem& like,
               uint64_t seed) {
    Writer writer;
    RequireOk(writer.AddDevice(queue_->device().info));
    AddReorders(&writer);
    Value(writer.AddFamily(family.spec));
    const Result<std::string> name = writer.AddDescriptor(device(), like, family.spec.name, values);
    if (name.status().code() == StatusCode::kNothingFits) return false;
    RequireOk(name.status());
    writer.Fit({.with_residual = false});
    RequireOk(writer.Publish(folder_ / "case.planreg"));
    const Selector selector = Value(Selector::Create(
        Value(Registry::Open(folder_ / "case.planreg")), {.api = queue_->device().backend->api}));

    const std::vector<Problem> problems = DrawFitting(selector, *name, like, seed);
    if (problems.empty()) return false;
    std::cout << *name << "  " << problems[0].ToString() << std::endl;
    for (const Problem& problem : problems) {
      Plan plan;
      RequireOk(ResolveKernel(selector, problem, *name, &plan));
      Candidate candidate;
      const Query query{.deterministic = true, .scope = Scope::kEnumerated, .kernel = *name};
      const bool repeats = !selector.Select(problem, {&candidate, 1}, query).ignored.kernel;
      const Execution execution = Value(checker_.Check(
          selector, problem, plan, {.guard_bytes = kUnderMemoryChecker ? 0u : 4096u}));
      INFO(*name << " on " << problem.ToString());
      INFO((execution.fault ? execution.fault->message : ""));
      CHECK(!execution.fault);
      if (repeats && !kUnderMemoryChecker)
        CHECK(HaveSameBits(execution, Value(checker_.Check(selector, problem, plan))));
    }
    return true;
  }

  // It stops at a second set of programs, since an exact-only kernel has one for each shape.
  static std::vector<Problem> DrawFitting(const Selector& selector, const std::string& name,
                                          const Problem& like, uint64_t seed) {
    internal::Random random(seed);
    std::vector<Problem> problems;
    std::set<std::string> programs;
    for (int draw = 0; draw < 3000 && problems.size() < (kUnderMemoryChecker ? 2 : 8); ++draw) {
      const Problem problem = DrawRagged(like, &random);
      if (kIsInterpreted && (problem.OperationCount() > 2e5 || problem.ByteCount() > 1e5)) continue;
      Candidate candidate;
      const Selection selection =
          selector.Select(problem, {&candidate, 1}, {.scope = Scope::kEnumerated, .kernel = name});
      if (selection.ignored.kernel) continue;
      Plan plan;
      RequireOk(selector.Resolve(problem, candidate, &plan));
      std::set<std::string> with_these = programs;
      for (const PlanStep& step : plan.steps()) with_these.insert(step.BuildOptions());
      if (!problems.empty() && with_these.size() > programs.size() &&
          with_these.size() > plan.steps().size() + 1)
        continue;
      programs = with_these;
      problems.push_back(problem);
    }
    return problems;
  }

  const std::string& device() const { return queue_->device().info.name; }

  std::vector<FamilyDefinition> families_;
  std::unique_ptr<DeviceQueue> queue_;
  Checker checker_;
  testing::TempFolder folder_;
  size_t shard_ = 0;
  size_t shard_count_ = 1;
  size_t case_count_ = 0;
};

TEST_CASE("Every family agrees with oneDNN", "[families]") {
  if (testing::TestDevice() == "gpu" && !testing::FindTestDevice().ok()) {
    return testing::ReportSkip("there is no GPU for this backend");
  }
  Suite suite;
  for (const FamilyDefinition& family : suite.families()) {
    INFO(family.spec.name);
    if (family.spec.name.find(Setting("PLANREG_FAMILY", "")) != std::string::npos)
      suite.RunFamily(family);
  }
}

}  // namespace
}  // namespace planreg::importer
