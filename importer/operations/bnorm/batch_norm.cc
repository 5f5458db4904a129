// The table of batch normalisation. docs/internals/bnorm.md explains its data and tolerances.
#include "importer/operations/bnorm/batch_norm.h"

#include <algorithm>
#include <cmath>

#include "importer/operations/onednn.h"
#include "importer/operations/operation.h"
#include "importer/operations/tensors/distribution.h"
#include "importer/operations/tensors/rounding.h"
#include "lib/base/error.h"
#include "lib/problem/operations/batch_norm.h"

namespace planreg::importer {
namespace {

// The deviation is about 0.76. bf16 could not tell values apart around a larger mean.
float LargestMean(DataType type) { return type == DataType::kBf16 ? 48 : 768; }

float MeanOfChannel(DataType type, int64_t channel) {
  const float size = channel % 3 == 0 ? LargestMean(type) : channel % 3 == 1 ? 0 : 3;
  return channel % 2 == 0 ? size : -size;
}

NormGeometry NormGeometryOf(const Problem& problem) {
  const BatchNormShape& shape = internal::BatchNormShapeOf(problem);
  return {shape.batch, shape.channels, shape.depth * shape.height * shape.width, shape.epsilon,
          problem.traits().batch_norm.given_statistics};
}

// Calls `visit` with each element of a full-sized tensor and its channel.
template <typename Visit>
void ForEachInChannels(const NormGeometry& geometry, std::vector<float>* values, Visit visit) {
  float* value = values->data();
  for (int64_t plane = 0; plane < geometry.batch * geometry.channels; ++plane) {
    const int64_t channel = plane % geometry.channels;
    for (int64_t i = 0; i < geometry.plane; ++i) visit(*value++, channel);
  }
}

Tolerance BatchNormTolerance(const Problem& problem, std::string_view output) {
  constexpr double kUnit = 0x1p-24;
  const NormGeometry geometry = NormGeometryOf(problem);
  const auto count = static_cast<double>(geometry.batch * geometry.plane);
  // Of an average of terms near 1, with the roundings around it.
  const double average_error = kUnit * (12 * std::sqrt(count) + 32);
  if (output == "mask") return {0.25, 0};
  if (output == "diff_src_add") return {};
  if (output == "mean") return {average_error, 4 * kUnit};
  if (output == "variance") return {2 * average_error, 0};
  if (output == "diff_scale" || output == "diff_shift") {
    return {2 * average_error * std::sqrt(count), 0};
  }
  if (output == "diff_src") return {256 * kUnit, 0};
  // A few values may be nearly equal, and then only epsilon limits the gain. A kernel may round the
  // mean to f32 before it subtracts it.
  const double least_variance = geometry.given_statistics || count >= 32 ? 0.25 : 0;
  const double gain = 1 / std::sqrt(least_variance + geometry.epsilon);
  const double statistics_error = geometry.given_statistics ? 32 * kUnit : 2 * average_error;
  return {gain * (kUnit * LargestMean(problem.traits().src_type) + statistics_error) + 16 * kUnit,
          0};
}

void FuseAddAndRelu(const Problem& problem, NormValues& values) {
  const BatchNormFlags& flags = problem.traits().batch_norm;
  if (!flags.relu && !flags.add_relu) return;
  const double tie = BatchNormTolerance(problem, "dst").absolute;
  std::vector<float>& dst = values["dst"];
  std::vector<float>& mask = values["mask"] = dst;
  const std::vector<float>& addend = values["src_add"];
  for (size_t i = 0; i < dst.size(); ++i) {
    const float sum = dst[i] + (flags.add_relu ? addend[i] : 0);
    mask[i] = std::abs(sum) <= tie ? 0.5F : sum > 0 ? 1 : 0;
    dst[i] = std::max(sum, 0.0F);
  }
}

// oneDNN's own mean loses digits when it is large, so it gets each channel less its first value.
// That changes no result but the mean.
Status RunNormReference(const Problem& problem, NormValues& values) {
  const NormGeometry geometry = NormGeometryOf(problem);
  std::vector<float>& src = values["src"];
  for (const char* name : {"mean", "variance", "shift", "diff_scale", "diff_shift"}) {
    values[name].resize(geometry.channels, 0);
  }
  values["scale"].resize(geometry.channels, 1);
  std::vector<float> origins(geometry.channels);
  for (int64_t channel = 0; channel < geometry.channels; ++channel) {
    origins[channel] = src[channel * geometry.plane];
    values["mean"][channel] -= origins[channel];
  }
  ForEachInChannels(geometry, &src, [&](float& x, int64_t channel) { x -= origins[channel]; });

  const bool is_backward = problem.traits().direction > Direction::kForwardTraining;
  values[is_backward ? "diff_src" : "dst"].resize(src.size());
  for (size_t i = 0, count = values["mask"].size(); i < count; ++i) {
    if (values["mask"][i] == 0) values["diff_dst"][i] = 0;
  }
  PLANREG_TRY(OneDnnNormalise(geometry, is_backward, values));
  for (int64_t channel = 0; channel < geometry.channels; ++channel) {
    values["mean"][channel] += origins[channel];
  }
  values["diff_src_add"] = std::move(values["diff_dst"]);
  if (!is_backward) FuseAddAndRelu(problem, values);
  return {};
}

// Every third channel has a mean of about a thousand deviations, or as many as its type can hold.
std::vector<HostTensor> BatchNormInputs(const Problem& problem, uint64_t seed) {
  const NormGeometry geometry = NormGeometryOf(problem);
  const DataType type = problem.traits().src_type;
  const internal::TensorList tensors = internal::TensorsOf(problem);
  std::vector<HostTensor> inputs;
  for (const internal::TensorInfo& info : tensors) {
    if (!info.is_read) continue;
    HostTensor& tensor = inputs.emplace_back(EmptyTensor(info));
    tensor.values.resize(ElementCount(tensor.dims));
    Distribution distribution = Distribution::Of(info.type, info.name == "mean" ? 0.125 : 1);
    if (info.name == "variance") distribution.lean = 1;
    distribution.Fill(tensor.values, seed * tensors.items.size() + inputs.size());
    if (info.name == "src") {
      ForEachInChannels(geometry, &tensor.values, [&](float& x, int64_t channel) {
        x = RoundToType(type, x + MeanOfChannel(type, channel));
      });
    }
    for (int64_t channel = 0; info.name == "mean" && channel < geometry.channels; ++channel) {
      tensor.values[channel] += MeanOfChannel(type, channel);
    }
  }
  return inputs;
}

// A mask is 0.5 where either value is right.
Result<std::vector<HostTensor>> BatchNormOutputs(const Problem& problem,
                                                 const InputsByName& inputs) {
  NormValues values;
  for (const auto& [name, input] : inputs) values[name] = input->values;
  PLANREG_TRY(RunNormReference(problem, values));
  std::vector<HostTensor> outputs;
  for (const internal::TensorInfo& info : internal::TensorsOf(problem)) {
    if (info.is_written)
      outputs.emplace_back(EmptyTensor(info)).values = std::move(values[info.name]);
  }
  return outputs;
}

// A reorder costs as much as a batch normalisation, so each usual layout needs its own kernels.
std::vector<Layout> NormLayouts(const Traits& traits) {
  if (traits.src_layout == Layout::Plain()) return {Layout::Plain(), Layout::ChannelsLast()};
  return {Layout::ChannelsLast(), Layout::Plain()};
}

std::string NormRegime(const Problem& like) {
  return fmt::format("{} {}", like.traits().src_layout == Layout::Plain(), TakesSums(like));
}

// Reading for the sums and for the results rise together. Only a problem without sums tells a model
// what each costs.
Traits WithoutSums(const Problem& like) {
  Traits traits = like.traits();
  traits.batch_norm.given_statistics = true;
  if (traits.direction == Direction::kBackward) traits.direction = Direction::kBackwardData;
  return traits;
}

int NormTrainingSize(const Problem& like, int usual, bool is_analytic_on_gpu) {
  return is_analytic_on_gpu && !TakesSums(like) ? usual / 2 : usual;
}

double NormChannels(const Problem& problem) { return ProblemAccess::Data(problem).channels; }
constexpr ShapeMeasure kNormChannels = {"Channels", NormChannels};
constexpr ShapeMeasure kChannelValues = {"Values in a channel", [](const Problem& problem) {
                                           return problem.OperationCount() / NormChannels(problem);
                                         }};

}  // namespace

bool TakesSums(const Problem& problem) {
  const Traits& traits = problem.traits();
  const BatchNormFlags& flags = traits.batch_norm;
  return !flags.given_statistics ||
         (traits.direction == Direction::kBackward && (flags.scale || flags.shift));
}

constinit const OperationTools kBatchNormTools = {
    .name = "bnorm",
    .example = "mb2ic16ih8",
    .draw_realistic = DrawRealisticBatchNorm,
    .draw_ragged = DrawRaggedBatchNorm,
    .inputs = BatchNormInputs,
    .outputs = BatchNormOutputs,
    .tolerance = BatchNormTolerance,
    .tuned_layouts = NormLayouts,
    .regime = NormRegime,
    .simpler_traits = WithoutSums,
    .training_size = NormTrainingSize,
    .extra_reordered_type = DataType::kU8,  // The mask of a fused ReLU.
    .chart_x = &kChannelValues,
    .chart_y = &kNormChannels};

}  // namespace planreg::importer
