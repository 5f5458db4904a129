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

// The open axes that one option sets. They take each of its sizes together.
struct AxisGroup {
  const std::vector<int64_t>* sizes;
  std::vector<std::string> positions;
  std::string inner_symbol;  // In place of positions.
};

// An axis takes the sizes given for its position, or else for its symbol, or else, if it is an
// input's first, those of --mb. With a profile, it may be left without.
Result<std::vector<AxisGroup>> GroupOpenAxes(const std::vector<OpenAxis>& axes,
                                             const DimensionLists& lists,
                                             const std::vector<int64_t>& batches,
                                             bool has_profile) {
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
  if (unset.empty() || has_profile) return groups;
  std::string advice;
  for (const std::string& name : unset) advice += " --dim " + internal::Quoted(name + "=SIZES");
  return internal::Invalid("the model's inputs have dimensions without a size; add{}", advice);
}

// The last group changes fastest.
Result<std::vector<OnnxSizes>> CombineAxisSizes(const std::vector<AxisGroup>& groups) {
  std::vector<OnnxSizes> combinations(1);
  for (const AxisGroup& group : groups) {
    if (combinations.size() * group.sizes->size() > kMaxSizeCombinations) {
      return internal::Error(StatusCode::kLimitExceeded,
                             "the lists of sizes may make {} combinations at most",
                             kMaxSizeCombinations);
    }
    std::vector<OnnxSizes> longer;
    for (const OnnxSizes& combination : combinations) {
      for (const int64_t size : *group.sizes) {
        OnnxSizes& sizes = longer.emplace_back(combination);
        for (const std::string& position : group.positions) sizes.by_position[position] = size;
        if (!group.inner_symbol.empty()) sizes.by_symbol[group.inner_symbol] = size;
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

class LayerCounter {
 public:
  LayerCounter(const std::string& path, ModelUse use, Tally tally)
      : path_(path), use_(std::move(use)), tally_(std::move(tally)) {}

  Status Count(const OnnxModel& model, const OnnxSizes& sizes) {
    Status failure;
    int64_t found = 0;
    const auto count = [&](const OnnxNode& node, const Result<OnnxTensor>& output) {
      const Translation translation = TranslateOnnxNode(node, output, use_);
      found += !translation.ok() || !translation->empty() || !ReasonToSkip(node.operation).empty();
      if (output.ok() && IsQuantizedByNeighbours(node)) has_quantized_neighbours_ = true;
      const std::string place = fmt::format("{}, node {}", path_, internal::Quoted(node.name));
      const Result<std::vector<int64_t*>> counters =
          tally_.CountersFor(translation, {node.operation, place, node.name});
      if (!counters.ok()) {
        failure = counters.status();
        return;
      }
      for (int64_t* counter : *counters) *counter += sizes.run != nullptr ? sizes.run->repeats : 1;
    };
    PLANREG_TRY(internal::At(path_, model.Walk(sizes, judge_, count)));
    if (sizes.run != nullptr) CountUnmatched(*sizes.run, found);
    return failure;
  }

  Result<Workload> Finish(std::vector<std::string> notes) && {
    if (has_quantized_neighbours_) {
      notes.emplace_back(
          "layers whose operands come from DequantizeLinear are read as the 8-bit ones that "
          "engines run");
    }
    if (unmatched_ > 0) {
      notes.push_back(fmt::format(
          "warning: the profile has more heavy calls than the model accounts for, by {}; it may be "
          "of another model",
          unmatched_));
    }
    for (std::string& warning : judge_.Warnings()) notes.push_back(std::move(warning));
    return std::move(tally_).Finish(path_ + " (ONNX)", notes);
  }

 private:
  void CountUnmatched(const ProfiledRun& run, int64_t found) {
    int64_t profiled = 0;
    for (const auto& [name, calls] : run.calls) {
      if (!ReasonToSkip(calls[0].operation).empty()) profiled += std::ssize(calls);
    }
    unmatched_ += std::max<int64_t>(profiled - found, 0) * run.repeats;
  }

  const std::string& path_;
  const ModelUse use_;
  Tally tally_;
  ShapeJudge judge_;
  bool has_quantized_neighbours_ = false;
  int64_t unmatched_ = 0;
};

}  // namespace

Result<Workload> ReadOnnxWorkload(std::istream& file, const std::string& path,
                                  const WorkloadOptions& options) {
  PLANREG_ASSIGN(ModelUse use, ReadModelUse(options.defaults));
  PLANREG_ASSIGN(const std::vector<int64_t> batches, BatchSizesOf(options.defaults));
  PLANREG_ASSIGN(const OnnxModel model, internal::At(path, OnnxModel::Parse(file)));
  const bool has_profile = !options.profiles.empty();
  const std::vector<OpenAxis> axes = model.OpenAxes();
  const bool has_fixed_batch =
      has_profile ||
      std::none_of(axes.begin(), axes.end(), [](const OpenAxis& axis) { return axis.is_first; });
  const std::vector<int64_t> none;
  PLANREG_ASSIGN(std::vector<AxisGroup> groups,
                 internal::At(path, GroupOpenAxes(axes, options.dimensions,
                                                  has_profile ? none : batches, has_profile)));
  const std::set<std::string> inner_symbols = model.InnerSymbols();
  for (const auto& [name, sizes] : options.dimensions) {
    if (inner_symbols.contains(name)) groups.push_back({&sizes, {}, name});
  }
  PLANREG_ASSIGN(std::vector<OnnxSizes> combinations, internal::At(path, CombineAxisSizes(groups)));
  if (has_profile && combinations.size() > 1) {
    return internal::Invalid("{}: beside --profile, a --dim takes one size; profile a run of each",
                             path);
  }

  std::vector<std::string> notes;
  if (has_fixed_batch && !batches.empty()) {
    notes.push_back(
        fmt::format("the {}'s batch is fixed, so --mb leaves Gemm and MatMul as they are",
                    has_profile ? "profile" : "model"));
  }
  LayerCounter counter(path, std::move(use),
                       Tally(has_fixed_batch ? batches : none, options.keeps_unsupported));
  for (const std::string& profile : options.profiles) {
    PLANREG_ASSIGN(const std::vector<ProfiledRun> runs, ReadOnnxProfile(profile));
    int64_t repeats = 0;
    for (const ProfiledRun& run : runs) {
      combinations[0].run = &run;
      PLANREG_TRY(counter.Count(model, combinations[0]));
      repeats += run.repeats;
    }
    notes.push_back(fmt::format("sizes and counts are those of the {} run{} in {}", repeats,
                                repeats == 1 ? "" : "s", profile));
  }
  if (has_profile) combinations.clear();
  for (const OnnxSizes& sizes : combinations) PLANREG_TRY(counter.Count(model, sizes));

  PLANREG_ASSIGN(Workload workload, std::move(counter).Finish(std::move(notes)));
  workload.is_model = true;
  workload.dimension_names.assign(inner_symbols.begin(), inner_symbols.end());
  for (const OpenAxis& axis : axes) {
    workload.dimension_names.push_back(axis.position);
    if (!axis.symbol.empty()) workload.dimension_names.push_back(axis.symbol);
  }
  return workload;
}

}  // namespace planreg::importer
