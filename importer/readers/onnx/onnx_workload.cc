#include "importer/readers/onnx/onnx_workload.h"

#include <algorithm>
#include <set>

#include "importer/readers/onnx/onnx_layers.h"
#include "importer/readers/onnx/onnx_model.h"
#include "importer/readers/tally.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr size_t kMaxSizeCombinations = 4096;

using AxisSizes = std::map<std::string, int64_t>;  // By position.

// The open axes that one option sets. They take each of its sizes together.
struct AxisGroup {
  const std::vector<int64_t>* sizes;
  std::vector<std::string> positions;
};

// An axis takes the sizes given for its position, or else for its symbol, or else, if it is an
// input's first, those of --mb.
Result<std::vector<AxisGroup>> GroupOpenAxes(const std::vector<OpenAxis>& axes,
                                             const DimensionLists& lists,
                                             const std::vector<int64_t>& batches) {
  const auto is_batch = [&](const OpenAxis& axis) {
    return axis.is_first || std::any_of(axes.begin(), axes.end(), [&](const OpenAxis& other) {
             return other.is_first && !other.symbol.empty() && other.symbol == axis.symbol;
           });
  };
  std::vector<AxisGroup> groups;
  std::set<std::string> unset;
  for (const OpenAxis& axis : axes) {
    const auto list = lists.find(lists.contains(axis.position) ? axis.position : axis.symbol);
    if (list == lists.end() && (batches.empty() || !is_batch(axis))) {
      unset.insert(axis.symbol.empty() ? axis.position : axis.symbol);
      continue;
    }
    const std::vector<int64_t>* sizes = list != lists.end() ? &list->second : &batches;
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const AxisGroup& known) { return known.sizes == sizes; });
    if (group == groups.end()) group = groups.insert(group, {sizes});
    group->positions.push_back(axis.position);
  }
  if (unset.empty()) return groups;
  std::string advice;
  for (const std::string& name : unset) advice += " --dim " + internal::Quoted(name + "=SIZES");
  return internal::Invalid("the model's inputs have dimensions without a size; add{}", advice);
}

// The last group changes fastest.
Result<std::vector<AxisSizes>> CombineAxisSizes(const std::vector<AxisGroup>& groups) {
  std::vector<AxisSizes> combinations(1);
  for (const AxisGroup& group : groups) {
    if (combinations.size() * group.sizes->size() > kMaxSizeCombinations) {
      return internal::Error(StatusCode::kLimitExceeded,
                             "the lists of sizes may make {} combinations at most",
                             kMaxSizeCombinations);
    }
    std::vector<AxisSizes> longer;
    for (const AxisSizes& combination : combinations) {
      for (const int64_t size : *group.sizes) {
        AxisSizes& sizes = longer.emplace_back(combination);
        for (const std::string& position : group.positions) sizes[position] = size;
      }
    }
    combinations = std::move(longer);
  }
  return combinations;
}

std::vector<std::string> LowerCaseList(std::string_view list) {
  std::vector<std::string> words;
  for (const std::string_view word : internal::SplitAt(list, ',')) {
    const std::string_view trimmed = internal::TrimSpace(word);
    if (!trimmed.empty()) words.push_back(internal::LowerCase(trimmed));
  }
  return words;
}

Result<ModelUse> ReadModelUse(const WorkloadDefaults& defaults) {
  // A mistake in the options is an error, not a reason to skip the layers that they apply to.
  PLANREG_TRY(
      ParseProblems("ic1ih1oc1kh1", {"conv", defaults.directions, defaults.types}).status());
  return ModelUse{LowerCaseList(defaults.directions), LowerCaseList(defaults.types)};
}

Status CountLayers(const OnnxModel& model, const AxisSizes& sizes, const ModelUse& use,
                   const std::string& path, Tally& tally) {
  Status failure;
  const auto count = [&](const OnnxNode& node, const Result<OnnxTensor>& output) {
    const std::string place = fmt::format("{}, node {}", path, internal::Quoted(node.name));
    const Result<std::vector<int64_t*>> counters =
        tally.CountersFor(TranslateOnnxNode(node, output, use), {node.operation, place, node.name});
    if (!counters.ok()) {
      failure = counters.status();
      return;
    }
    for (int64_t* counter : *counters) ++*counter;
  };
  PLANREG_TRY(internal::At(path, model.Walk(sizes, count)));
  return failure;
}

}  // namespace

Result<Workload> ReadOnnxWorkload(std::istream& file, const std::string& path,
                                  const WorkloadOptions& options) {
  PLANREG_ASSIGN(const ModelUse use, ReadModelUse(options.defaults));
  PLANREG_ASSIGN(const std::vector<int64_t> batches, BatchSizesOf(options.defaults));
  PLANREG_ASSIGN(const OnnxModel model, internal::At(path, OnnxModel::Parse(file)));
  const std::vector<OpenAxis> axes = model.OpenAxes();
  PLANREG_ASSIGN(const auto groups,
                 internal::At(path, GroupOpenAxes(axes, options.dimensions, batches)));
  PLANREG_ASSIGN(const auto combinations, internal::At(path, CombineAxisSizes(groups)));

  const bool has_fixed_batch =
      std::none_of(axes.begin(), axes.end(), [](const OpenAxis& axis) { return axis.is_first; });
  std::vector<std::string> notes;
  if (has_fixed_batch && !batches.empty()) {
    notes.emplace_back("the model's batch is fixed, so --mb leaves Gemm and MatMul as they are");
  }
  Tally tally(has_fixed_batch ? batches : std::vector<int64_t>(), options.keeps_unsupported);
  for (const AxisSizes& sizes : combinations) {
    PLANREG_TRY(CountLayers(model, sizes, use, path, tally));
  }
  PLANREG_ASSIGN(Workload workload, std::move(tally).Finish(path + " (ONNX)", notes));
  for (const OpenAxis& axis : axes) {
    workload.dimension_names.push_back(axis.position);
    if (!axis.symbol.empty()) workload.dimension_names.push_back(axis.symbol);
  }
  return workload;
}

}  // namespace planreg::importer
