#include <algorithm>
#include <cmath>
#include <utility>

#include "importer/operations/draws/draws.h"
#include "lib/problem/operation.h"

namespace planreg::importer {
namespace {

enum ConvKind { kPointwise, kDense, kDepthwise, kFirstLayer, kGrouped, kWholeImage, kOdd };

// Networks halve images of 7 * 2^n or 2^n pixels again and again; others end up with any size.
ScalableSize DrawImageSize(int64_t least, int64_t most, internal::Random* random) {
  const int style = DrawIndex({4, 2, 4}, random);
  return DrawMultiple(style == 0 ? 7 : 1, least, most, style != 2, random);
}

// The filter, stride, dilation and padding of an axis.
ConvAxis DrawWindow(ConvKind kind, int rank, bool is_deconv, internal::Random* random) {
  ConvAxis axis;
  axis.stride = random->Chance(is_deconv ? 0.6 : kind == kDepthwise ? 0.3 : 0.2) ? 2 : 1;
  if (kind == kPointwise) {
    if (is_deconv) axis.filter = axis.stride;
    return axis;
  }
  if (kind == kFirstLayer) {
    axis.filter = random->OneOf({3, 3, 3, 4, 5, 7, 7, 11, 16});
    axis.stride = axis.filter == 4    ? random->OneOf({2, 4})
                  : axis.filter == 16 ? 16
                  : axis.filter > 7   ? 4
                                      : random->OneOf({1, 2, 2});
  } else if (kind == kOdd) {
    axis.filter = random->Between(1, 9);
    axis.stride = random->OneOf({1, 1, 2, 3, 4});
  } else if (is_deconv && axis.stride == 2) {
    axis.filter = random->OneOf({3, 4});
  } else {
    const double wide_share = rank == 1 ? 0.6 : kind == kDepthwise ? 0.45 : 0.12;
    axis.filter =
        random->Chance(wide_share)
            ? random->OneOf({5, kind == kDepthwise && rank == 2 ? 7 : 5, rank == 3 ? 5 : 7})
            : 3;
    if (axis.stride == 1 && random->Chance(0.08)) axis.dilation = random->OneOf({1, 1, 3, 5});
  }
  if (axis.filter != axis.stride && random->Chance(0.88)) {
    axis.padding = (axis.filter - 1) * (axis.dilation + 1) / 2;
  }
  return axis;
}

// A padded axis divides its size by the stride; an unpadded one also loses its border.
ConvAxis WithOutput(ConvAxis axis, int64_t output) {
  const int64_t span = (axis.filter - 1) * (axis.dilation + 1) + 1;
  axis.output = output;
  axis.input =
      (output - 1) * axis.stride + (axis.padding > 0 ? axis.stride : std::max(span, axis.stride));
  return axis;
}

ConvAxis DrawAxis(const RaggedDraw& draw, const ConvAxis& usual, int64_t most_outputs) {
  internal::Random* random = draw.random;
  ConvAxis axis = usual;
  int64_t trailing = axis.padding - random->Between(0, axis.stride - 1);
  if (draw.window == RaggedDraw::kUnstrided || draw.window == RaggedDraw::kWild) {
    axis.filter = random->OneOf({1, 2, 3, 3, 4, 5});
    axis.stride = draw.window == RaggedDraw::kWild ? random->OneOf({1, 2, 2, 3, 4}) : 1;
    axis.dilation = random->OneOf({0, 0, 0, 1, 2});
    const int64_t span = (axis.filter - 1) * (axis.dilation + 1) + 1;
    const auto padding = [&] {
      return random->Chance(0.3) ? random->Between(-2, span + 1) : random->Between(0, span / 2);
    };
    axis.padding = padding();
    trailing = padding();
  }
  axis.output = random->Chance(0.08) ? 1 : random->Between(2, most_outputs);
  const int64_t reach =
      (axis.output - 1) * axis.stride + (axis.filter - 1) * (axis.dilation + 1) + 1;
  axis.input = std::max<int64_t>(reach - axis.padding - trailing, 1);
  return axis;
}

// The large filters that only a network's first layer has.
ConvAxis DrawStemWindow(internal::Random* random) {
  using Pair = std::pair<int64_t, int64_t>;
  const auto [filter, stride] = random->OneOf<Pair>({{4, 2}, {4, 4}, {7, 2}, {11, 4}, {16, 16}});
  return {.filter = filter, .stride = stride, .padding = random->Between(0, (filter - 1) / 2)};
}

}  // namespace

Result<Problem> DrawRealisticConv(const RealisticDraw& draw, const ConvMaker& make) {
  internal::Random* random = draw.random;
  const bool is_deconv = internal::OperationOf(draw.like).swaps_src_and_dst;
  const double grouped = draw.form.forbids_groups ? 0 : 1;
  const auto kind =
      static_cast<ConvKind>(DrawIndex({30, 30, 15 * grouped, 10, 7 * grouped, 4, 4}, random));
  const int rank = draw.form.RankOr(1 + DrawIndex({7, 86, 7}, random));
  const int64_t most_pixels = rank == 1 ? 4096 : rank == 2 ? 320 : 64;
  ScalableSize batch = DrawBatchSize(random);
  ScalableSize image = DrawImageSize(kind == kFirstLayer ? 14 : 5, most_pixels, random);
  ScalableSize groups = FixedSize(1);
  ScalableSize inputs = DrawChannels(16, kind == kDense ? 1024 : 2560, random);
  // A layer seldom changes the number of channels by more than a factor of a few.
  ScalableSize outputs = DrawChannels(std::max<int64_t>(inputs.size() / 6, 16),
                                      std::clamp<int64_t>(inputs.size() * 6, 64, 2560), random);
  bool keeps_channels = kind == kDense && random->Chance(0.5);
  // The last layer of a network that makes images or masks.
  if (kind <= kDense && random->Chance(0.06)) outputs = FixedSize(random->LogUniform(1, 16));
  ConvAxis height = DrawWindow(kind, rank, is_deconv, random);
  if (kind == kDepthwise) {
    groups = DrawChannels(16, 1536, random);
    inputs = FixedSize(1);
    outputs = FixedSize(random->Chance(0.05) ? 2 : 1);
  } else if (kind == kGrouped) {
    groups = DrawMultiple(2, 2, 64, random->Chance(0.8), random);
    inputs = DrawMultiple(4, 4, 128, random->Chance(0.7), random);
    outputs = DrawMultiple(4, 4, 128, random->Chance(0.7), random);
    keeps_channels = random->Chance(0.7);
  } else if (kind == kFirstLayer) {
    inputs = FixedSize(random->OneOf({1, 3, 3, 3, 3, 4}));
    outputs = DrawChannels(16, height.stride > 4 ? 1024 : 128, random);
  } else if (kind == kWholeImage) {
    height = {.filter = random->OneOf({1, 1, 1, 3, 4, 7})};
    image = FixedSize(1);
  }
  ConvAxis width = height;
  if (kind == kOdd) width = DrawWindow(kind, rank, is_deconv, random);
  // Some filters are factored into a row and a column.
  if (kind == kDense && rank > 1 && height.stride == 1 && random->Chance(0.07)) {
    (random->Chance(0.5) ? height : width) = {};
  }
  const double aspect = random->Chance(0.15) && kind != kWholeImage ? 1 + random->Uniform() : 1;
  const int64_t depth_divisor = random->OneOf({1, 1, 2, 4});

  return draw.Fit({&batch, &image, &groups, &inputs, &outputs}, [&] {
    ConvShape shape = {.batch = batch.size(),
                       .in_channels = groups.size() * inputs.size(),
                       .out_channels = groups.size() * (keeps_channels ? inputs : outputs).size(),
                       .groups = draw.form.GroupsField(groups.size()),
                       .spatial_rank = rank};
    shape.width = WithOutput(width, std::llround(aspect * image.size()));
    if (rank > 1) shape.height = WithOutput(height, image.size());
    if (rank > 2) shape.depth = WithOutput(height, (image.size() - 1) / depth_divisor + 1);
    return make(shape);
  });
}

ConvShape DrawRaggedConv(const RaggedDraw& draw) {
  internal::Random* random = draw.random;
  int64_t groups = 1;
  int64_t inputs = draw.Size(256, draw.alignment);
  int64_t outputs = draw.Size(256, draw.alignment);
  if (draw.channels == RaggedDraw::kFew) inputs = random->OneOf({1, 1, 2, 3, 3, 3, 4});
  if (draw.channels == RaggedDraw::kGrouped) {
    groups = random->Between(2, 5);
    inputs = draw.Size(32, draw.alignment);
    outputs = draw.Size(64, draw.alignment);
  } else if (draw.channels == RaggedDraw::kDepthwise || draw.channels == RaggedDraw::kMultiplied) {
    groups = std::max<int64_t>(inputs, 2);
    inputs = 1;
    outputs = draw.channels == RaggedDraw::kDepthwise ? 1 : random->Between(2, 4);
  }
  ConvAxis usual;
  if (draw.window == RaggedDraw::kThree || draw.window == RaggedDraw::kUsual) {
    usual.filter = draw.window == RaggedDraw::kThree ? 3 : random->OneOf({1, 2, 5, 5, 7});
    usual.stride = random->OneOf({1, 1, 2});
    usual.padding = random->Chance(0.75) ? (usual.filter - 1) / 2 : 0;
  }
  if (draw.channels == RaggedDraw::kFew && draw.window == RaggedDraw::kUsual && random->Chance(0.7))
    usual = DrawStemWindow(random);
  const int rank = draw.form.RankOr(draw.spatial_rank);
  ConvShape shape = {.batch = random->Chance(0.1) ? draw.Size(32) : random->Between(1, 3),
                     .in_channels = groups * inputs,
                     .out_channels = groups * outputs,
                     .groups = draw.form.GroupsField(groups),
                     .spatial_rank = rank};
  shape.width = DrawAxis(draw, usual, rank == 1 ? 150 : rank == 2 ? random->OneOf({9, 20, 40}) : 9);
  if (rank > 1) shape.height = DrawAxis(draw, usual, rank == 2 ? 19 : 6);
  if (rank > 2) shape.depth = DrawAxis(draw, usual, 5);
  return shape;
}

}  // namespace planreg::importer
