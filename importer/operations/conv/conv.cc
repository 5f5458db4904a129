// The tables of convolution and deconvolution, and their sums for any geometry.
#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "importer/operations/draws/draws.h"
#include "importer/operations/onednn.h"
#include "importer/operations/operation.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

// A convolution that oneDNN takes. Its input is a window on the true input: the window starts at
// `origin`, and reads zero outside the image.
struct WindowedConv {
  ConvGeometry geometry;
  std::array<int64_t, 3> image = {};
  std::array<int64_t, 3> window = {};
  std::array<int64_t, 3> origin = {};

  bool IsWholeImage() const { return image == window && origin == std::array<int64_t, 3>{}; }
};

// A deconvolution is described by the convolution that leads from its output to its input.
WindowedConv DescribeWindowedConv(const NamedSizes& sizes, bool is_deconv) {
  const std::string in = is_deconv ? "o" : "i";
  const std::string out = is_deconv ? "i" : "o";
  WindowedConv conv;
  ConvGeometry& g = conv.geometry;
  g.src = {sizes["mb"], sizes[in + 'c']};
  g.dst = {sizes["mb"], sizes[out + 'c']};
  g.wei = {sizes["g"], g.dst[1] / sizes["g"], g.src[1] / sizes["g"]};
  for (int axis = 0; axis < 3; ++axis) {
    const char letter = "dhw"[axis];
    const int64_t input = sizes[in + letter];
    const int64_t output = sizes[out + letter];
    const int64_t filter = sizes[std::string{'k', letter}];
    const int64_t stride = output == 1 ? 1 : sizes[std::string{'s', letter}];
    const int64_t dilation = filter == 1 ? 0 : sizes[std::string{'d', letter}];
    const int64_t span = (filter - 1) * (dilation + 1) + 1;
    const int64_t reach = (output - 1) * stride + span;
    const int64_t leading = sizes[std::string{'p', letter}];
    const int64_t trailing = reach - input - leading;
    // oneDNN is left only the padding that networks use. The rest it refuses or runs slowly.
    const bool is_ordinary = leading >= 0 && trailing > -stride && input >= span &&
                             std::max(leading, trailing) <= span / 2;
    conv.image[axis] = input;
    conv.window[axis] = is_ordinary ? input : reach;
    conv.origin[axis] = is_ordinary ? 0 : -leading;
    // Lower ranks have more fast implementations.
    if (axis < 2 && g.strides.empty() && conv.window[axis] == 1) continue;
    g.src.push_back(conv.window[axis]);
    g.wei.push_back(filter);
    g.dst.push_back(output);
    g.strides.push_back(stride);
    g.dilations.push_back(dilation);
    g.leading_padding.push_back(is_ordinary ? leading : 0);
    g.trailing_padding.push_back(is_ordinary ? std::max<int64_t>(trailing, 0) : 0);
  }
  return conv;
}

// Calls copy(offset in the image, offset in the window, length) for each row that both hold.
template <typename Copy>
void ForEachSharedRow(const WindowedConv& conv, Copy copy) {
  const auto& [geometry, image, window, origin] = conv;
  std::array<int64_t, 3> begin;
  std::array<int64_t, 3> end;
  for (int axis = 0; axis < 3; ++axis) {
    begin[axis] = std::max<int64_t>(origin[axis], 0);
    end[axis] = std::min(origin[axis] + window[axis], image[axis]);
    if (begin[axis] >= end[axis]) return;
  }
  for (int64_t plane = 0; plane < geometry.src[0] * geometry.src[1]; ++plane) {
    for (int64_t d = begin[0]; d < end[0]; ++d) {
      for (int64_t h = begin[1]; h < end[1]; ++h) {
        const int64_t image_row = (plane * image[0] + d) * image[1] + h;
        const int64_t window_row = (plane * window[0] + d - origin[0]) * window[1] + h - origin[1];
        copy(image_row * image[2] + begin[2], window_row * window[2] + begin[2] - origin[2],
             end[2] - begin[2]);
      }
    }
  }
}

Status ConvolveThroughWindow(ConvPass pass, const WindowedConv& conv, const float* a,
                             const float* b, float* result) {
  if (conv.IsWholeImage()) return OneDnnConvolve(pass, conv.geometry, a, b, result);
  double elements = 1;
  for (const int64_t size : conv.geometry.src) elements *= static_cast<double>(size);
  if (elements > 0x1p40) {
    return {StatusCode::kOutOfMemory, "the padded input of the reference does not fit in memory"};
  }
  std::vector<float> window(ElementCount(conv.geometry.src));
  if (pass != ConvPass::kBackwardData) {
    ForEachSharedRow(conv, [&](int64_t in_image, int64_t in_window, int64_t length) {
      std::copy_n(a + in_image, length, window.data() + in_window);
    });
    return OneDnnConvolve(pass, conv.geometry, window.data(), b, result);
  }
  PLANREG_TRY(OneDnnConvolve(pass, conv.geometry, a, b, window.data()));
  ForEachSharedRow(conv, [&](int64_t in_image, int64_t in_window, int64_t length) {
    std::copy_n(window.data() + in_window, length, result + in_image);
  });
  return {};
}

// Turns weights of [groups][rows][columns][taps] into [groups][columns][rows][taps].
std::vector<float> SwapWeightChannels(const std::vector<float>& weights, int64_t groups,
                                      int64_t rows, int64_t columns) {
  const int64_t taps = std::ssize(weights) / (groups * rows * columns);
  std::vector<float> swapped(weights.size());
  const float* from = weights.data();
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column, from += taps) {
        std::copy_n(from, taps, &swapped[((group * columns + column) * rows + row) * taps]);
      }
    }
  }
  return swapped;
}

template <bool kIsDeconv>
Status ConvSums(const Problem& problem, const HostTensor& a, const HostTensor& b,
                HostTensor* result) {
  const WindowedConv conv = DescribeWindowedConv(NamedSizes(problem), kIsDeconv);
  const std::vector<int64_t>& wei = conv.geometry.wei;

  if (result->name == "diff_wei") {
    PLANREG_TRY(ConvolveThroughWindow(ConvPass::kBackwardWeights, conv,
                                      (kIsDeconv ? b : a).values.data(),
                                      (kIsDeconv ? a : b).values.data(), result->values.data()));
    if (kIsDeconv) result->values = SwapWeightChannels(result->values, wei[0], wei[1], wei[2]);
    return {};
  }
  const ConvPass pass =
      (result->name == "dst") != kIsDeconv ? ConvPass::kForward : ConvPass::kBackwardData;
  std::vector<float> swapped;
  if (kIsDeconv) swapped = SwapWeightChannels(b.values, wei[0], wei[2], wei[1]);
  return ConvolveThroughWindow(pass, conv, a.values.data(),
                               kIsDeconv ? swapped.data() : b.values.data(), result->values.data());
}

template <bool kIsDeconv>
std::vector<Product> ConvProducts(const Problem& problem) {
  const NamedSizes sizes(problem);
  return LayerProducts(problem, sizes.Volume('k'), sizes.Volume(kIsDeconv ? 'i' : 'o'));
}

// A deconvolution runs `shape` backwards. Every axis in use must have its output size.
template <bool kIsDeconv>
Result<Problem> ConvLike(const Problem& like, ConvShape shape) {
  if (!kIsDeconv) return Problem::Conv(shape, like.traits());
  std::swap(shape.in_channels, shape.out_channels);
  for (ConvAxis* axis : {&shape.depth, &shape.height, &shape.width}) {
    if (axis->output != 0) std::swap(axis->input, axis->output);
  }
  return Problem::Deconv(shape, like.traits());
}

template <bool kIsDeconv>
Result<Problem> RealisticConv(RealisticDraw& draw) {
  return DrawRealisticConv(
      draw, [&](const ConvShape& shape) { return ConvLike<kIsDeconv>(draw.like, shape); });
}

template <bool kIsDeconv>
Result<Problem> RaggedConv(RaggedDraw& draw) {
  return ConvLike<kIsDeconv>(draw.like, DrawRaggedConv(draw));
}

template <bool kIsDeconv>
constexpr OperationTools kConvFormTools =
    SummingProducts({.name = kIsDeconv ? "deconv" : "conv",
                     .example = "mb2ic16ih8oc16kh3ph1",
                     .draw_realistic = RealisticBy<RealisticConv<kIsDeconv>>,
                     .draw_ragged = RaggedBy<RaggedConv<kIsDeconv>>,
                     .products = ConvProducts<kIsDeconv>,
                     .sums = ConvSums<kIsDeconv>});

}  // namespace

constinit const OperationTools kConvTools = kConvFormTools<false>;
constinit const OperationTools kDeconvTools = kConvFormTools<true>;

}  // namespace planreg::importer
