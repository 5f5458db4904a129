// Convolution, deconvolution and inner product: checks, normalisation and variables.
#include "lib/problem/operations/conv.h"

#include <algorithm>
#include <cstdlib>

#include "lib/base/error.h"

namespace planreg {
namespace internal {
namespace {

struct NormalAxis {
  int32_t input, output, filter, stride, dilation, padding;

  friend bool operator==(const NormalAxis&, const NormalAxis&) = default;
};

struct NormalConv {
  int32_t groups, batch, in_channels, out_channels;
  std::array<NormalAxis, kSpatialAxes> axes;
};

constexpr NormalAxis kUnitAxis = {1, 1, 1, 1, 0, 0};
constexpr int kActivationDepthAxis = 2;
constexpr int kActivationWidthAxis = 4;
constexpr Layout kChannelsLastActivations = EncodeLayout({6, {0, 2, 3, 4, 1, 5}});
constexpr Layout kOutputChannelsLastWeights = EncodeLayout({6, {0, 3, 4, 5, 2, 1}});

int64_t FilterSpan(const ConvAxis& axis) { return (axis.filter - 1) * (axis.dilation + 1) + 1; }

inline bool AreAxisSizesValid(const ConvAxis& axis) {
  return IsDimension(axis.input, 1) && IsDimension(axis.filter, 1) && IsDimension(axis.stride, 1) &&
         IsDimension(axis.padding, -kMaxDimension) && IsDimension(axis.dilation, 0) &&
         IsDimension(axis.output, 0);
}

Status BadAxis(OperationKind kind, const ConvAxis& axis, char letter) {
  const struct {
    char key;
    int64_t size, lowest;
  } fields[] = {{'i', axis.input, 1},    {'k', axis.filter, 1},
                {'s', axis.stride, 1},   {'p', axis.padding, -kMaxDimension},
                {'d', axis.dilation, 0}, {'o', axis.output, 1}};
  for (const auto& [key, size, lowest] : fields) {
    if (IsDimension(size, lowest)) continue;
    if (key == 'o' && size < 1) {
      return Invalid("o{} comes out as {}: {}", letter, size,
                     kind == OperationKind::kDeconv ? "the padding leaves no output"
                                                    : "the filter is larger than the padded input");
    }
    return BadDimension(std::string{key, letter}, size, lowest);
  }
  return Invalid("sizes overflow: the filter's reach along {} must stay below 2^31", letter);
}

// The axis's output size, deduced if need be. Its other sizes must be valid.
inline int64_t OutputSize(OperationKind kind, const ConvAxis& axis) {
  if (axis.output != 0) return axis.output;
  if (kind == OperationKind::kDeconv) {
    return (axis.input - 1) * axis.stride + FilterSpan(axis) - 2 * axis.padding;
  }
  const int64_t room = axis.input - FilterSpan(axis) + 2 * axis.padding;
  // The usual strides share a path, so that a mix of layers costs no mispredicted branch.
  return (axis.stride <= 2 && room >= 0 ? room >> (axis.stride - 1) : room / axis.stride) + 1;
}

// The output size, or 0 if the axis is not valid.
inline int64_t CheckedOutputSize(OperationKind kind, const ConvAxis& axis) {
  if (!AreAxisSizesValid(axis)) return 0;
  const int64_t output = OutputSize(kind, axis);
  if (!IsDimension(output, 1)) return 0;
  // Kernels compute positions along an axis in 32 bits.
  const int64_t steps = (kind == OperationKind::kDeconv ? axis.input : output) - 1;
  const int64_t reach = steps * axis.stride + FilterSpan(axis) + std::abs(axis.padding);
  return reach <= kMaxDimension ? output : 0;
}

// A descriptor's first axis is the one that was written, if the others are copies.
[[gnu::cold]] Status FirstBadAxis(OperationKind kind, const ConvShape& shape) {
  int i = kSpatialAxes - shape.spatial_rank;
  while (CheckedOutputSize(kind, shape.*kAxisMembers[i]) != 0) ++i;
  ConvAxis axis = shape.*kAxisMembers[i];
  if (AreAxisSizesValid(axis)) axis.output = OutputSize(kind, axis);
  return BadAxis(kind, axis, kSpatialLetters[i]);
}

// Completes each axis, and moves those that are not unit axes towards w.
Status FillAxes(ProblemData& data, const ConvShape& shape) {
  GivenConv& given = data.Given<GivenConv>();
  NormalConv& normal = data.Normal<NormalConv>();
  const OperationKind kind = data.kind();
  const bool swaps = kind == OperationKind::kDeconv;
  normal.axes = {kUnitAxis, kUnitAxis, kUnitAxis};
  int8_t next_long = kSpatialAxes - 1;
  int8_t next_unit = 0;
  for (int i = kSpatialAxes - 1; i >= 0; --i) {
    ConvAxis& kept = given.shape.*kAxisMembers[i];
    if (i < kSpatialAxes - shape.spatial_rank) {
      kept = {.output = 1};
      continue;
    }
    const ConvAxis& axis = shape.*kAxisMembers[i];
    const int64_t output = CheckedOutputSize(kind, axis);
    if (output == 0) return FirstBadAxis(kind, shape);
    kept = axis;
    kept.output = output;
    if (axis.input == 1 && output == 1 && axis.filter == 1 && axis.padding == 0) {
      given.moved_to[i] = next_unit++;
      continue;
    }
    given.moved_to[i] = next_long;
    NormalAxis& target = normal.axes[next_long--];
    target.input = static_cast<int32_t>(swaps ? output : axis.input);
    target.output = static_cast<int32_t>(swaps ? axis.input : output);
    target.filter = static_cast<int32_t>(axis.filter);
    target.stride = static_cast<int32_t>(target.output == 1 ? 1 : axis.stride);
    target.dilation = static_cast<int32_t>(axis.filter == 1 ? 0 : axis.dilation);
    target.padding = static_cast<int32_t>(axis.padding);
  }
  return {};
}

[[gnu::cold]] Status BadChannels(const ConvShape& shape) {
  if (!IsDimension(shape.batch, 0)) return BadDimension("mb", shape.batch, 0);
  if (!IsDimension(shape.in_channels, 1)) return BadDimension("ic", shape.in_channels, 1);
  if (!IsDimension(shape.out_channels, 1)) return BadDimension("oc", shape.out_channels, 1);
  if (!IsDimension(shape.groups, 0)) return BadDimension("g", shape.groups, 0);
  return Invalid("g{} does not divide both ic{} and oc{}, which count the channels of all groups",
                 shape.groups, shape.in_channels, shape.out_channels);
}

UserTensor ConvTensor(const ProblemData& data, int user_slot) {
  const GivenConv& given = data.Given<GivenConv>();
  const ConvShape& shape = given.shape;
  UserTensor tensor;
  const auto add = [&](int64_t size, int natural, int actual) {
    tensor.dims[tensor.rank] = size;
    tensor.natural[tensor.rank] = static_cast<int8_t>(natural);
    tensor.actual[tensor.rank++] = static_cast<int8_t>(actual);
  };
  if (user_slot == kWeiSlot) {
    const int out_axis = data.kind() == OperationKind::kDeconv ? 2 : 1;
    if (shape.groups > 0) add(shape.groups, 0, 0);
    for (const int axis : {out_axis, 3 - out_axis}) add(data.extents[kWeiSlot][axis], axis, axis);
  } else {
    add(shape.batch, 0, 0);
    add(user_slot == kSrcSlot ? shape.in_channels : shape.out_channels, 1, 1);
  }
  if (user_slot == kDstSlot && data.kind() == OperationKind::kInnerProduct) return tensor;

  const int first = kActivationDepthAxis + (user_slot == kWeiSlot ? 1 : 0);
  for (int i = kSpatialAxes - shape.spatial_rank; i < kSpatialAxes; ++i) {
    const ConvAxis& axis = shape.*kAxisMembers[i];
    add(user_slot == kSrcSlot ? axis.input : (user_slot == kWeiSlot ? axis.filter : axis.output),
        first + i, first + (given.is_flattened ? kSpatialAxes - 1 : given.moved_to[i]));
  }
  return tensor;
}

Status FillConvLayouts(ProblemData& data) {
  for (int user_slot = 0; user_slot < kSlotCount; ++user_slot) {
    const Layout tag = LayoutOf(data.traits, user_slot);
    if (tag.is_any()) continue;
    const int slot = OperationOf(data).SwapSlot(user_slot);
    const Layout usual = slot == kWeiSlot ? kOutputChannelsLastWeights : kChannelsLastActivations;
    Layout& layout = data.canonical.traits.layouts[slot];
    // The first two cases are what the third would find, for the tags that most lookups have.
    if (tag == Layout::ChannelsLast() && slot != kWeiSlot) {
      layout = usual;
    } else if (tag == Layout::Plain() && data.kind() != OperationKind::kDeconv) {
      layout = CanonicalLayout(kRowMajorLayout, data.extents[slot], usual);
    } else {
      const UserTensor tensor = ConvTensor(data, user_slot);
      const Result<Layout> resolved = ResolveLayout(tag, tensor.rank);
      if (!resolved.ok()) return At(kSlotNames[user_slot], resolved.status());
      layout =
          CanonicalKernelLayout(*resolved, tensor.dims, tensor.actual, data.extents[slot], usual);
    }
  }
  return {};
}

// Whether a tensor's spatial axes can be read as one.
bool IsSpatiallyContiguous(Layout layout, const Extents& extents) {
  if (layout.is_any() || layout == kChannelsLastActivations || layout == kRowMajorLayout) {
    return true;
  }
  if (BlockedAxes(layout) >> kActivationDepthAxis != 0) return false;
  int previous = -1;
  for (const int axis : DecodeLayout(layout).order) {
    if (extents[axis] == 1) continue;
    const bool follows_long_axis = axis > kActivationDepthAxis && extents[axis - 1] != 1;
    if (follows_long_axis && previous != axis - 1) return false;
    previous = axis;
  }
  return true;
}

void FlattenIfPointwise(ProblemData& data) {
  NormalConv& normal = data.Normal<NormalConv>();
  std::array<Layout, kSlotCount>& layouts = data.canonical.traits.layouts;
  int64_t width = 1;
  for (const NormalAxis& axis : normal.axes) {
    if (axis != NormalAxis{axis.input, axis.input, 1, 1, 0, 0}) return;
    width *= axis.input;  // CountElements has bounded it.
  }
  if (width == normal.axes.back().input || width > kMaxDimension ||
      !IsSpatiallyContiguous(layouts[kSrcSlot], data.extents[kSrcSlot]) ||
      !IsSpatiallyContiguous(layouts[kDstSlot], data.extents[kDstSlot])) {
    return;
  }
  data.Given<GivenConv>().is_flattened = true;
  normal.axes = {kUnitAxis, kUnitAxis, kUnitAxis};
  normal.axes.back().input = normal.axes.back().output = static_cast<int32_t>(width);
  for (const int slot : {kSrcSlot, kDstSlot}) {
    Extents& extents = data.extents[slot];
    extents[kActivationDepthAxis] = extents[kActivationDepthAxis + 1] = 1;
    extents[kActivationWidthAxis] = width;
    if (layouts[slot].is_any() || layouts[slot] == kChannelsLastActivations) continue;
    layouts[slot] = CanonicalLayout(layouts[slot], extents, kChannelsLastActivations);
  }
}

void FillConvProduct(ProblemData& data) {
  const auto spatial = [&](int slot, int first) {
    const Extents& extents = data.extents[slot];
    return extents[first] * extents[first + 1] * extents[first + 2];
  };
  const Extents& weights = data.extents[kWeiSlot];
  const int64_t batch = data.extents[kSrcSlot][0];
  const int64_t taps = spatial(kWeiSlot, kActivationDepthAxis + 1);
  const auto groups = static_cast<double>(weights[0]);
  const auto out_channels = static_cast<double>(weights[1]);
  const auto window = static_cast<double>(weights[2] * taps);
  const auto outputs = static_cast<double>(batch * spatial(kDstSlot, kActivationDepthAxis));
  switch (data.canonical.traits.direction) {
    case Direction::kBackwardData:
      data.product = {groups, static_cast<double>(batch * spatial(kSrcSlot, kActivationDepthAxis)),
                      static_cast<double>(weights[2]), static_cast<double>(weights[1] * taps)};
      break;
    case Direction::kBackwardWeights:
      data.product = {groups, window, out_channels, outputs};
      break;
    default:
      data.product = {groups, outputs, out_channels, window};
  }
  // The same in every direction: the zeros between strides in backward-data are not work.
  data.operation_count = 2 * outputs * data.elements[kWeiSlot];
}

Status FillConv(ProblemData& data, OperationKind kind, const ConvShape& shape,
                const Traits& traits) {
  PLANREG_TRY(StartProblem(data, kind, traits));
  const int lowest_rank = kind == OperationKind::kInnerProduct ? 0 : 1;
  if (shape.spatial_rank < lowest_rank || shape.spatial_rank > kSpatialAxes) {
    return Invalid("the spatial rank is {}, and must be {} to 3", shape.spatial_rank, lowest_rank);
  }
  if (!IsDimension(shape.batch, 0) || !IsDimension(shape.in_channels, 1) ||
      !IsDimension(shape.out_channels, 1) || !IsDimension(shape.groups, 0)) {
    return BadChannels(shape);
  }
  const bool swaps = kind == OperationKind::kDeconv;
  const auto groups = static_cast<int32_t>(std::max<int64_t>(shape.groups, 1));
  const auto batch = static_cast<int32_t>(shape.batch);
  const auto in = static_cast<int32_t>(swaps ? shape.out_channels : shape.in_channels);
  const auto out = static_cast<int32_t>(swaps ? shape.in_channels : shape.out_channels);
  const int32_t group_in = groups > 1 ? in / groups : in;
  const int32_t group_out = groups > 1 ? out / groups : out;
  if (group_in * groups != in || group_out * groups != out) return BadChannels(shape);

  GivenConv& given = data.Given<GivenConv>();
  given.shape.batch = shape.batch;
  given.shape.in_channels = shape.in_channels;
  given.shape.out_channels = shape.out_channels;
  given.shape.groups = shape.groups;
  given.shape.spatial_rank = shape.spatial_rank;
  given.is_flattened = false;
  NormalConv& normal = data.Normal<NormalConv>();
  normal.groups = groups;
  normal.batch = batch;
  normal.in_channels = in;
  normal.out_channels = out;
  PLANREG_TRY(FillAxes(data, shape));

  const auto& [d, h, w] = normal.axes;
  data.extents[kSrcSlot] = {batch, in, d.input, h.input, w.input, 1};
  data.extents[kWeiSlot] = {groups, group_out, group_in, d.filter, h.filter, w.filter};
  data.extents[kDstSlot] = {batch, out, d.output, h.output, w.output, 1};
  data.channels = static_cast<double>(shape.out_channels);
  PLANREG_TRY(CountElements(data));
  PLANREG_TRY(FillConvLayouts(data));
  FillConvProduct(data);
  FlattenIfPointwise(data);
  return FinishProblem(data, sizeof(NormalConv));
}

Result<Problem> ConvWithTraits(const ProblemData& data, const Traits& traits) {
  return CreateConv(data.kind(), data.Given<GivenConv>().shape, traits);
}

template <int32_t NormalAxis::*Field>
double ReadAxisField(const ProblemData& data, int axis) {
  return data.Normal<NormalConv>().axes[axis].*Field;
}

template <int Tensor>
double ReadConvExtent(const ProblemData& data, int axis) {
  return static_cast<double>(data.extents[Tensor][axis]);
}

constexpr VariableGroup kConvVariables[] = {
    {"g ocg icg", ReadConvExtent<kWeiSlot>},
    {"mb ic", ReadConvExtent<kSrcSlot>},
    {"oc", [](const ProblemData& data, int) { return ReadConvExtent<kDstSlot>(data, 1); }},
    {"id ih iw", ReadAxisField<&NormalAxis::input>},
    {"od oh ow", ReadAxisField<&NormalAxis::output>},
    {"kd kh kw", ReadAxisField<&NormalAxis::filter>},
    {"sd sh sw", ReadAxisField<&NormalAxis::stride>},
    {"dd dh dw", ReadAxisField<&NormalAxis::dilation>},
    {"pd ph pw", ReadAxisField<&NormalAxis::padding>},
    {"form",
     [](const ProblemData& data, int) { return static_cast<double>(data.kind()); },
     {.is_trait = true}},
};

constexpr NamedFormula kConvFeatures[] = {{"taps", "kd * kh * kw"}, {"strides", "sd * sh * sw"}};

constexpr Operation ConvForm(std::string_view name, decltype(Operation::parse) parse) {
  return {.name = name,
          .signature = "conv",
          .options = "dir mb alg bia-dt stag wtag dtag",
          .default_direction = "FWD_B",
          .parse = parse,
          .print = PrintConv,
          .with_traits = ConvWithTraits,
          .dimensions = ConvDimensions,
          .tensor = ConvTensor,
          .merged_axes = {0b111100, 0b111000, 0b111100},
          .variables = kConvVariables,
          .cost_features = kConvFeatures,
          .is_product = true,
          .has_images = true,
          .has_form = true};
}

// The same kernels, run the other way.
constexpr Operation Transposed(Operation operation) {
  using enum Direction;
  operation.kernel_directions = {kBackwardData, kBackwardData, kForward, kBackwardWeights};
  operation.swaps_src_and_dst = true;
  return operation;
}

}  // namespace

constinit const Operation kConvOperation = ConvForm("conv", ParseConv);
constinit const Operation kDeconvOperation = Transposed(ConvForm("deconv", ParseConv));
constinit const Operation kInnerProductOperation = ConvForm("ip", ParseInnerProduct);

Result<Problem> CreateConv(OperationKind kind, const ConvShape& shape, const Traits& traits) {
  return ProblemAccess::Create(
      [&](ProblemData& data) { return FillConv(data, kind, shape, traits); });
}

int64_t DeducedPadding(OperationKind kind, const ConvAxis& axis) {
  if (!AreAxisSizesValid(axis)) return 0;  // Creating the problem will say what is wrong.
  const bool swaps = kind == OperationKind::kDeconv;
  const int64_t reach = ((swaps ? axis.input : axis.output) - 1) * axis.stride + FilterSpan(axis);
  return (reach - (swaps ? axis.output : axis.input)) / 2;
}

}  // namespace internal

Result<Problem> Problem::Conv(const ConvShape& shape, const Traits& traits) {
  return internal::CreateConv(internal::OperationKind::kConv, shape, traits);
}

Result<Problem> Problem::Deconv(const ConvShape& shape, const Traits& traits) {
  return internal::CreateConv(internal::OperationKind::kDeconv, shape, traits);
}

Result<Problem> Problem::InnerProduct(const InnerProductShape& shape, const Traits& traits) {
  const auto covered = [](int64_t size) { return ConvAxis{.input = size, .filter = size}; };
  return internal::CreateConv(
      internal::OperationKind::kInnerProduct,
      {shape.batch, shape.in_channels, shape.out_channels, 0, shape.spatial_rank,
       covered(shape.depth), covered(shape.height), covered(shape.width)},
      traits);
}

}  // namespace planreg
