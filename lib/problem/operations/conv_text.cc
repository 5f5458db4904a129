// The descriptors of convolution, deconvolution and inner product.
#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/operations/conv.h"

namespace planreg::internal {
namespace {

using DescriptorFields = std::span<const DescriptorField>;
using AxesInUse = std::array<bool, kSpatialAxes>;

struct AxisField {
  int64_t ConvAxis::*member;
  std::array<std::string_view, kSpatialAxes> keys;
};

// In the order of printing.
constexpr AxisField kAxisFields[] = {
    {&ConvAxis::input, {"id", "ih", "iw"}},   {&ConvAxis::output, {"od", "oh", "ow"}},
    {&ConvAxis::filter, {"kd", "kh", "kw"}},  {&ConvAxis::stride, {"sd", "sh", "sw"}},
    {&ConvAxis::padding, {"pd", "ph", "pw"}}, {&ConvAxis::dilation, {"dd", "dh", "dw"}}};

constexpr ConvAxis kUnwrittenAxis = {.input = 0, .filter = 0};
constexpr int64_t kUnwritten = INT64_MIN;

bool SameAxis(const ConvAxis& a, const ConvAxis& b) {
  return std::all_of(std::begin(kAxisFields), std::end(kAxisFields),
                     [&](const AxisField& field) { return a.*field.member == b.*field.member; });
}

Status ReadChannels(DescriptorFields fields, int64_t batch, ConvShape& shape) {
  shape.batch = batch != 0 ? batch : FieldOr(fields, "mb", 2);
  shape.in_channels = FieldOr(fields, "ic", kUnwritten);
  shape.out_channels = FieldOr(fields, "oc", kUnwritten);
  if (shape.in_channels == kUnwritten) return Invalid("ic is missing");
  if (shape.out_channels == kUnwritten) return Invalid("oc is missing");
  return {};
}

// Sets the spatial rank, and copies a lone d or h to the axes after it.
Status PropagateAxes(const AxesInUse& in_use, ConvShape& shape) {
  const auto [d, h, w] = in_use;
  if (d && h != w) {
    return Invalid("d is given with {} alone: give d only, or all three axes", h ? 'h' : 'w');
  }
  shape.spatial_rank = d ? 3 : (h ? 2 : (w ? 1 : 0));
  if (d && !h) shape.height = shape.depth;
  if (!w) shape.width = shape.height;
  return {};
}

}  // namespace

Result<Problem> ParseConv(const ShapeText& text, const Traits& traits) {
  const OperationKind kind =
      text.operation == kDeconvOperation.name ? OperationKind::kDeconv : OperationKind::kConv;
  PLANREG_ASSIGN(const auto fields,
                 ParseFields(text.descriptor,
                             "g mb ic oc id ih iw od oh ow kd kh kw sd sh sw pd ph pw dd dh dw"));
  ConvShape shape;
  PLANREG_TRY(ReadChannels(fields, text.batch, shape));
  if (FieldOr(fields, "g", 1) < 1) return BadDimension("g", FieldOr(fields, "g", 1), 1);
  shape.groups = FieldOr(fields, "g", 0);

  AxesInUse in_use = {};
  for (int i = 0; i < kSpatialAxes; ++i) {
    ConvAxis& axis = shape.*kAxisMembers[i];
    for (const AxisField& field : kAxisFields) {
      axis.*field.member = FieldOr(fields, field.keys[i], kUnwrittenAxis.*field.member);
    }
    in_use[i] = !SameAxis(axis, kUnwrittenAxis);
    if (!in_use[i]) continue;
    const char letter = kSpatialLetters[i];
    if (axis.stride < 1) return BadDimension(std::string{'s', letter}, axis.stride, 1);
    if (axis.input == 0 || axis.filter == 0) {
      return Invalid("{}{} is missing or 0, but the {} axis is in use", axis.input == 0 ? 'i' : 'k',
                     letter, letter);
    }
    if (axis.output != 0 && FieldOr(fields, std::string{'p', letter}, kUnwritten) == kUnwritten) {
      axis.padding = DeducedPadding(kind, axis);
    }
  }
  PLANREG_TRY(PropagateAxes(in_use, shape));
  if (shape.spatial_rank == 0) return Invalid("there is no spatial axis: give ih and kh, at least");
  return CreateConv(kind, shape, traits);
}

Result<Problem> ParseInnerProduct(const ShapeText& text, const Traits& traits) {
  PLANREG_ASSIGN(const auto fields, ParseFields(text.descriptor, "mb ic oc id ih iw"));
  ConvShape shape;
  PLANREG_TRY(ReadChannels(fields, text.batch, shape));
  AxesInUse in_use = {};
  for (int i = 0; i < kSpatialAxes; ++i) {
    const int64_t size = FieldOr(fields, kAxisFields[0].keys[i], 0);
    shape.*kAxisMembers[i] = {.input = size, .filter = size};
    in_use[i] = size != 0;
  }
  PLANREG_TRY(PropagateAxes(in_use, shape));
  return CreateConv(OperationKind::kInnerProduct, shape, traits);
}

std::string PrintConv(const ProblemData& data) {
  const ConvShape& shape = data.Given<GivenConv>().shape;
  const int first = kSpatialAxes - shape.spatial_rank;
  bool all_alike = true;
  for (int i = first; i < kSpatialAxes; ++i) {
    all_alike = all_alike && SameAxis(shape.*kAxisMembers[i], shape.width);
  }
  const int end = all_alike ? std::min(first + 1, kSpatialAxes) : kSpatialAxes;

  std::string text = shape.groups > 0 ? fmt::format("g{}", shape.groups) : "";
  text += fmt::format("mb{}ic{}", shape.batch, shape.in_channels);
  for (const AxisField& field : kAxisFields) {
    if (field.member == &ConvAxis::output) {
      text += fmt::format("oc{}", shape.out_channels);
      if (data.kind() == OperationKind::kInnerProduct) break;
    }
    for (int i = first; i < end; ++i) {
      const ConvAxis& axis = shape.*kAxisMembers[i];
      const int64_t value = axis.*field.member;
      // benchdnn has no way to write a negative padding, but it deduces them.
      const bool is_implied = field.member == &ConvAxis::padding
                                  ? value <= 0 && value == DeducedPadding(data.kind(), axis)
                                  : value == kUnwrittenAxis.*field.member;
      if (is_implied) continue;
      text += value < 0 ? fmt::format("{}({})", field.keys[i], value)
                        : fmt::format("{}{}", field.keys[i], value);
    }
  }
  return text;
}

std::vector<Dimension> ConvDimensions(const ProblemData& data) {
  const ConvShape& shape = data.Given<GivenConv>().shape;
  const bool is_inner_product = data.kind() == OperationKind::kInnerProduct;
  std::vector<Dimension> dimensions;
  if (!is_inner_product) dimensions.push_back({"g", std::max<int64_t>(shape.groups, 1)});
  dimensions.push_back({"mb", shape.batch});
  dimensions.push_back({"ic", shape.in_channels});
  dimensions.push_back({"oc", shape.out_channels});
  for (const AxisField& field : kAxisFields) {
    for (int i = 0; i < kSpatialAxes; ++i) {
      dimensions.push_back({field.keys[i], shape.*kAxisMembers[i].*field.member});
    }
    if (is_inner_product) break;
  }
  return dimensions;
}

}  // namespace planreg::internal
