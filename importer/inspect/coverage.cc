#include "importer/inspect/coverage.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

std::string TypesText(const Traits& traits) {
  const std::string_view src = ToString(traits.src_type);
  if (traits.dst_type == traits.src_type &&
      (traits.wei_type == traits.src_type || traits.wei_type == DataType::kNone))
    return std::string(src);
  return fmt::format("{}:{}:{}", src, ToString(traits.wei_type), ToString(traits.dst_type));
}

// A bucket serves all types of one size, as far as its kernels' reqs allow. Only asking tells.
void TryOtherTypes(const RegistryView& view, const Selector& selector, const Problem& timed,
                   TypeCoverage* types) {
  for (size_t type = 1; type < internal::kTypeWords.size(); ++type) {
    Traits traits = timed.traits();
    traits.src_type = traits.wei_type = traits.dst_type = static_cast<DataType>(type);
    const Result<Problem> other = internal::WithTraits(timed, traits);
    Candidate first;
    if (other.ok() && view.FindBucket(selector.device().name, internal::RequirementsOf(*other)) &&
        selector.Select(*other, {&first, 1}).ok())
      types->untimed.insert(TypesText(traits));
  }
  std::erase_if(types->untimed,
                [&](const std::string& type) { return types->timed.contains(type); });
}

void CoverKeys(const Problem& problem, OperationCoverage* operation) {
  std::vector<SizeRange>& sizes = operation->sizes;
  for (const auto& [name, size, label] : problem.Keys()) {
    if (!label.empty()) {
      operation->labels[std::string(name)].emplace(label);
      continue;
    }
    auto range = std::ranges::find(sizes, name, &SizeRange::name);
    if (range == sizes.end()) range = sizes.insert(range, {std::string(name), size, size});
    range->low = std::min(range->low, size);
    range->high = std::max(range->high, size);
  }
}

}  // namespace

Result<std::map<std::string, OperationCoverage>> FindCoverage(const RegistryView& view,
                                                              const std::string& device) {
  PLANREG_ASSIGN(const Selector selector, SelectorOver({&view, 1}, device, Api::kCuda));
  std::map<std::string, OperationCoverage> operations;
  for (const BucketView& bucket : view.buckets) {
    if (bucket.device != device) continue;
    for (const auto& [key, sampled] : bucket.problems) {
      if (sampled.ranking().empty()) continue;
      const Problem& problem = sampled.problem;
      OperationCoverage& operation = operations[std::string(problem.operation())];
      ++operation.problems;
      operation.is_custom = internal::IsCustom(problem);
      CoverKeys(problem, &operation);
      const Direction direction = problem.traits().direction;
      TypeCoverage& types =
          operation.directions[direction == Direction::kForwardTraining ? Direction::kForward
                                                                        : direction];
      if (types.timed.insert(TypesText(problem.traits())).second)
        TryOtherTypes(view, selector, problem, &types);
    }
  }
  return operations;
}

}  // namespace planreg::importer
