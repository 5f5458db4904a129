#include "lib/problem/operations/batch_norm.h"

#include <algorithm>
#include <cmath>

#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg {
namespace internal {
namespace {

constexpr float kBenchdnnEpsilon = 0.0625;
constexpr std::array<std::string_view, 5> kNormAxisNames = {"mb", "ic", "id", "ih", "iw"};
constexpr std::pair<char, bool BatchNormFlags::*> kFlagLetters[] = {
    {'G', &BatchNormFlags::given_statistics},
    {'C', &BatchNormFlags::scale},
    {'H', &BatchNormFlags::shift},
    {'R', &BatchNormFlags::relu},
    {'A', &BatchNormFlags::add_relu}};

// The traits that decide which tensors a problem has, as variables and as bits.
constexpr std::string_view kBatchNormTraitNames =
    "given_statistics scaled shifted fused_relu fused_add saves_statistics masked scale_gradient "
    "shift_gradient";
enum NormTrait : uint8_t {
  kGivenStatistics,
  kScaled,
  kShifted,
  kFusedRelu,
  kFusedAdd,
  kSavesStatistics,
  kMasked,
  kScaleGradient,
  kShiftGradient,
};

struct NormalBatchNorm {
  std::array<int32_t, kNormAxisNames.size()> sizes;
  uint32_t trait_bits;

  bool Has(int trait) const { return (trait_bits >> trait & 1) != 0; }
};

// Flags that make no difference in a direction leave no trace.
uint32_t NormTraitBits(const BatchNormFlags& flags, Direction direction) {
  const auto bit = [](NormTrait trait, bool holds) { return uint32_t{holds} << trait; };
  const bool has_relu = flags.relu || flags.add_relu;
  return bit(kGivenStatistics, flags.given_statistics) | bit(kScaled, flags.scale) |
         bit(kShifted, flags.shift && direction <= Direction::kForwardTraining) |
         bit(kFusedRelu, has_relu) | bit(kFusedAdd, flags.add_relu) |
         bit(kSavesStatistics,
             direction == Direction::kForwardTraining && !flags.given_statistics) |
         bit(kMasked, has_relu && direction != Direction::kForward) |
         bit(kScaleGradient, flags.scale && direction == Direction::kBackward) |
         bit(kShiftGradient, flags.shift && direction == Direction::kBackward);
}

Status CheckNormTraits(const Traits& traits) {
  if (traits.direction == Direction::kBackwardWeights || traits.bias_type != DataType::kNone) {
    return Invalid("bnorm has no bias, and its directions are FWD_I, FWD_D, BWD_D and BWD_DW");
  }
  if (traits.src_type != traits.dst_type) {
    return Error(StatusCode::kUnsupported, "bnorm has one data type, but src is {} and dst is {}",
                 ToString(traits.src_type), ToString(traits.dst_type));
  }
  if (!traits.dst_layout.is_any() && traits.dst_layout != traits.src_layout) {
    return Error(StatusCode::kUnsupported, "bnorm has one layout, that of src");
  }
  if (HasAttributes(traits)) {
    return Error(StatusCode::kUnsupported,
                 "bnorm takes no post-ops, scales or zero points; the flags R and A fuse a ReLU");
  }
  return {};
}

UserTensor NormTensor(const ProblemData& data, int slot) {
  if (slot != kSrcSlot) return {};
  const int spatial_rank = data.Given<BatchNormShape>().spatial_rank;
  UserTensor tensor = {.rank = 2 + spatial_rank};
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const int kernel_axis = axis < 2 ? axis : axis + 3 - spatial_rank;
    tensor.dims[axis] = data.extents[kSrcSlot][kernel_axis];
    tensor.natural[axis] = tensor.actual[axis] = static_cast<int8_t>(kernel_axis);
  }
  return tensor;
}

Status FillNormShape(ProblemData& data, BatchNormShape shape) {
  if (shape.spatial_rank < 0 || shape.spatial_rank > 3) {
    return Invalid("the spatial rank is {}, and must be from 0 to 3", shape.spatial_rank);
  }
  if (!(shape.epsilon >= 0 && std::isfinite(shape.epsilon))) {
    return Invalid("eps is {}, and must be finite and not negative", shape.epsilon);
  }
  if (shape.spatial_rank < 3) shape.depth = 1;
  if (shape.spatial_rank < 2) shape.height = 1;
  if (shape.spatial_rank < 1) shape.width = 1;
  const Extents extents = {shape.batch, shape.channels, shape.depth, shape.height, shape.width, 1};
  for (size_t axis = 0; axis < kNormAxisNames.size(); ++axis) {
    if (!IsDimension(extents[axis], 1)) return BadDimension(kNormAxisNames[axis], extents[axis], 1);
    data.Normal<NormalBatchNorm>().sizes[axis] = static_cast<int32_t>(extents[axis]);
  }
  data.Given<BatchNormShape>() = shape;
  data.extents = {extents, Extents{0, 1, 1, 1, 1, 1}, extents};
  return CountElements(data);
}

Status FillBatchNorm(ProblemData& data, const BatchNormShape& shape, Traits traits) {
  PLANREG_TRY(CheckNormTraits(traits));
  traits.wei_type = traits.src_type;
  traits.wei_layout = traits.dst_layout = Layout();
  traits.math_mode = MathMode::kStrict;
  if (traits.batch_norm.add_relu) traits.batch_norm.relu = false;
  PLANREG_TRY(StartProblem(data, OperationKind::kBatchNorm, traits));
  data.traits.batch_norm = traits.batch_norm;
  PLANREG_TRY(FillNormShape(data, shape));
  data.Normal<NormalBatchNorm>().trait_bits = NormTraitBits(traits.batch_norm, traits.direction);
  if (!traits.src_layout.is_any()) {
    constexpr Layout kUsual = EncodeLayout({6, {0, 2, 3, 4, 1, 5}});
    const UserTensor tensor = NormTensor(data, kSrcSlot);
    PLANREG_ASSIGN(const Layout resolved, At("src", ResolveLayout(traits.src_layout, tensor.rank)));
    data.canonical.traits.layouts[kSrcSlot] =
        CanonicalKernelLayout(resolved, tensor.dims, tensor.actual, data.extents[kSrcSlot], kUsual);
  }
  data.operation_count = data.elements[kSrcSlot];
  data.product = {};
  data.channels = static_cast<double>(shape.channels);
  return FinishProblem(data, sizeof(NormalBatchNorm));
}

// Cuts "eps" and its number, which is no integer, out of a descriptor in lower case.
Result<float> TakeEpsilon(std::string& text) {
  float epsilon = kBenchdnnEpsilon;
  for (size_t key; (key = text.find("eps")) != std::string::npos;) {
    const size_t end = std::min(text.find_first_not_of("0123456789.e+-", key + 3), text.size());
    const std::optional<float> value = ToFloat(text.substr(key + 3, end - key - 3));
    if (!value) return Invalid("eps has no valid number");
    epsilon = *value;
    text.erase(key, end - key + (end < text.size() && text[end] == '_' ? 1 : 0));
  }
  return epsilon;
}

Result<Problem> ParseBatchNorm(const ShapeText& text, const Traits& traits) {
  std::string descriptor = LowerCase(text.descriptor);
  PLANREG_ASSIGN(const float epsilon, TakeEpsilon(descriptor));
  PLANREG_ASSIGN(const auto fields, ParseFields(descriptor, "mb ic id ih iw eps"));
  if (FieldOr(fields, "ic", INT64_MIN) == INT64_MIN) return Invalid("ic is missing");
  const int64_t d = FieldOr(fields, "id", 0);
  const int64_t h = FieldOr(fields, "ih", 0);
  const int64_t w = FieldOr(fields, "iw", 0);
  if (d != 0 && (h != 0) != (w != 0)) {
    return Invalid("d is given with {} alone: give d only, or all three axes", h != 0 ? 'h' : 'w');
  }
  const int64_t height = h != 0 ? h : d;
  return Problem::BatchNorm({.batch = text.batch != 0 ? text.batch : FieldOr(fields, "mb", 2),
                             .channels = FieldOr(fields, "ic", 0),
                             .spatial_rank = (d != 0) + (height != 0) + (height != 0 || w != 0),
                             .depth = d,
                             .height = height,
                             .width = w != 0 ? w : height,
                             .epsilon = epsilon},
                            traits);
}

std::string PrintBatchNorm(const ProblemData& data) {
  const BatchNormShape& shape = data.Given<BatchNormShape>();
  const std::span<const int64_t> spatial =
      std::span(data.extents[kSrcSlot]).first(5).last(shape.spatial_rank);
  const bool all_alike =
      std::count(spatial.begin(), spatial.end(), shape.width) == std::ssize(spatial);
  std::string text = fmt::format("mb{}ic{}", shape.batch, shape.channels);
  for (size_t i = 0; i < spatial.size() && (i == 0 || !all_alike); ++i) {
    text += fmt::format("{}{}", kNormAxisNames[5 - spatial.size() + i], spatial[i]);
  }
  if (shape.epsilon != kBenchdnnEpsilon) text += fmt::format("eps{}", shape.epsilon);
  return text;
}

TensorList BatchNormTensors(const ProblemData& data) {
  const auto& normal = data.Normal<NormalBatchNorm>();
  const UserTensor full = NormTensor(data, kSrcSlot);
  TensorList list;
  const auto add_full = [&](std::string_view name, bool is_written, DataType type) {
    list.items[list.size++] = {name,       name,       type,      !is_written,
                               is_written, Slot::kSrc, full.rank, full.dims};
  };
  const auto add_vector = [&](std::string_view name, bool is_written) {
    list.items[list.size++] = {name,        name, DataType::kF32, !is_written, is_written,
                               Slot::kNone, 1,    {full.dims[1]}};
  };
  const DataType type = data.traits.src_type;
  const bool is_backward = data.canonical.traits.direction == Direction::kBackward;
  add_full("src", false, type);
  if (is_backward) add_full("diff_dst", false, type);
  add_full(is_backward ? "diff_src" : "dst", true, type);
  if (normal.Has(kFusedAdd)) add_full(is_backward ? "diff_src_add" : "src_add", is_backward, type);
  if (normal.Has(kMasked)) add_full("mask", !is_backward, DataType::kU8);
  if (is_backward || normal.Has(kGivenStatistics) || normal.Has(kSavesStatistics)) {
    add_vector("mean", normal.Has(kSavesStatistics));
    add_vector("variance", normal.Has(kSavesStatistics));
  }
  if (normal.Has(kScaled)) add_vector("scale", false);
  if (normal.Has(kShifted)) add_vector("shift", false);
  if (normal.Has(kScaleGradient)) add_vector("diff_scale", true);
  if (normal.Has(kShiftGradient)) add_vector("diff_shift", true);
  return list;
}

double BatchNormBytes(const ProblemData& data) {
  double bits = 0;
  for (const TensorInfo& tensor : BatchNormTensors(data)) {
    bits += ElementBits(tensor.type) *
            (tensor.slot == Slot::kNone ? data.channels : data.elements[kSrcSlot]);
  }
  return bits / 8;
}

constexpr VariableGroup kNormVariables[] = {
    {"mb ic id ih iw",
     [](const ProblemData& data, int axis) -> double {
       return data.Normal<NormalBatchNorm>().sizes[axis];
     }},
    {"src_elements", [](const ProblemData& data, int) { return data.elements[kSrcSlot]; }},
    {"max_elements", [](const ProblemData& data, int) { return data.spans[kSrcSlot]; }},
    {kBatchNormTraitNames,
     [](const ProblemData& data, int trait) -> double {
       return data.Normal<NormalBatchNorm>().Has(trait);
     },
     {.is_trait = true}},
    {"epsilon_value",
     [](const ProblemData& data, int) -> double { return data.Given<BatchNormShape>().epsilon; },
     {.is_integer = false, .is_trait = true, .is_launch_constant = true}},
};

constexpr NamedFormula kNormTerms[] = {
    {"bytes", "bytes"}, {"channels", "ic"}, {"positions", "src_elements / ic"}};
constexpr NamedFormula kNormFeatures[] = {
    {"bytes", "bytes"},
    {"ic", "ic"},
    {"plane", "id * ih * iw"},
    {"ic_alignment", "(ic % 16 == 0) + (ic % 32 == 0) + (ic % 64 == 0)"}};
constexpr NamedFormula kNormRange[] = {{"ic", "ic"}, {"src_elements", "src_elements"}};

}  // namespace

constinit const Operation kBatchNormOperation = {
    .name = "bnorm",
    .signature = "bnorm",
    .options = "dir mb tag flags",
    .default_direction = "FWD_D",
    .default_layout = Layout::Plain(),
    .parse = ParseBatchNorm,
    .print = PrintBatchNorm,
    .with_traits =
        [](const ProblemData& data, const Traits& traits) {
          return Problem::BatchNorm(data.Given<BatchNormShape>(), traits);
        },
    .dimensions = NamedExtents<kNormAxisNames>,
    .tensor = NormTensor,
    .tensors = BatchNormTensors,
    .bytes = BatchNormBytes,
    .tensor_names =
        "src dst mean variance scale shift mask diff_src diff_dst diff_scale "
        "diff_shift src_add diff_src_add",
    .kernel_directions = {Direction::kForward, Direction::kForward, Direction::kBackward,
                          Direction::kBackward, Direction::kBackward},
    .merged_axes = {0b111100, 0b111000, 0b111100},
    .variables = kNormVariables,
    .flag_names = kBatchNormTraitNames,
    .cost_terms = kNormTerms,
    .cost_features = kNormFeatures,
    .cost_range = kNormRange,
    .has_images = true};

Result<BatchNormFlags> ParseBatchNormFlags(std::string_view letters) {
  BatchNormFlags flags;
  for (const char letter : letters) {
    const auto* known = std::find_if(
        std::begin(kFlagLetters), std::end(kFlagLetters),
        [&](const auto& entry) { return LowerCase(entry.first) == LowerCase(letter); });
    if (known == std::end(kFlagLetters)) return Invalid("expected some of the letters GCHRA");
    flags.*known->second = true;
  }
  return flags;
}

std::string PrintBatchNormFlags(const BatchNormFlags& flags) {
  std::string letters;
  for (const auto& [letter, flag] : kFlagLetters) {
    if (flags.*flag) letters += letter;
  }
  return letters;
}

const BatchNormShape& BatchNormShapeOf(const Problem& problem) {
  return ProblemAccess::Data(problem).Given<BatchNormShape>();
}

}  // namespace internal

Result<Problem> Problem::BatchNorm(const BatchNormShape& shape, const Traits& traits) {
  return ProblemAccess::Create(
      [&](internal::ProblemData& data) { return internal::FillBatchNorm(data, shape, traits); });
}

}  // namespace planreg
