#include <algorithm>
#include <array>
#include <oneapi/dnnl/dnnl.hpp>

#include "network.h"

namespace resnet {
namespace {

using Tag = dnnl::memory::format_tag;

dnnl::memory::desc Describe(const dnnl::memory::dims& dims, Tag tag) {
  return {dims, dnnl::memory::data_type::f32, tag};
}

dnnl::memory::desc Describe(const Activation& activation, int64_t batch) {
  return Describe({batch, activation.channels, activation.side, activation.side}, Tag::nhwc);
}

template <typename Primitive, typename... Arguments>
typename Primitive::primitive_desc Forward(const dnnl::engine& cpu, const Arguments&... arguments) {
  constexpr auto kKind = dnnl::prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR >= 3
  return {cpu, kKind, dnnl::algorithm::convolution_direct, arguments...};
#else
  return {{kKind, dnnl::algorithm::convolution_direct, arguments...}, cpu};
#endif
}

// The const casts are for oneDNN's handles; it only reads these.
std::vector<float> Convolve(const Layer& layer, int64_t batch, const std::vector<float>& input) {
  const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(cpu);
  const auto wrap = [&](const dnnl::memory::desc& desc, const std::vector<float>& values) {
    return dnnl::memory(desc, cpu, const_cast<float*>(values.data()));
  };
  const dnnl::memory::dims filter = {layer.output.channels, layer.input.channels, layer.filter,
                                     layer.filter};
  const dnnl::memory::dims strides(2, layer.stride), padding(2, layer.padding());
  std::vector<float> output(layer.output.Elements(batch));
  const dnnl::memory src = wrap(Describe(layer.input, batch), input);
  const dnnl::memory dst = wrap(Describe(layer.output, batch), output);
  const dnnl::memory bias = wrap(Describe({layer.output.channels}, Tag::x), layer.bias);
  const auto conv = Forward<dnnl::convolution_forward>(cpu, src.get_desc(),
                                                       Describe(filter, Tag::any), bias.get_desc(),
                                                       dst.get_desc(), strides, padding, padding);
  dnnl::memory given = wrap(Describe(filter, Tag::oihw), layer.weights);
  dnnl::memory weights(conv.weights_desc(), cpu);
  dnnl::reorder(given, weights).execute(stream, given, weights);
  dnnl::convolution_forward(conv).execute(stream, {{DNNL_ARG_SRC, src},
                                                   {DNNL_ARG_WEIGHTS, weights},
                                                   {DNNL_ARG_BIAS, bias},
                                                   {DNNL_ARG_DST, dst}});
  stream.wait();
  return output;
}

// Inputs come from a ReLU, so padding may count as zero.
std::vector<float> Pool(const Layer& layer, int64_t batch, const std::vector<float>& input) {
  const int64_t channels = layer.input.channels, from = layer.input.side, to = layer.output.side;
  std::vector<float> output(layer.output.Elements(batch));
  for (int64_t pixel = 0; pixel < batch * to * to; ++pixel) {
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t y = pixel / to % to * 2 + tap / 3 - 1, x = pixel % to * 2 + tap % 3 - 1;
      if (std::min(x, y) < 0 || std::max(x, y) >= from) continue;
      const float* source = &input[((pixel / (to * to) * from + y) * from + x) * channels];
      float* target = &output[pixel * channels];
      for (int64_t c = 0; c < channels; ++c) target[c] = std::max(target[c], source[c]);
    }
  }
  return output;
}

}  // namespace

std::vector<float> ComputeReference(const Network& network, int64_t batch,
                                    const std::vector<float>& images) {
  std::array<std::vector<float>, kSlotCount> slots;
  slots[kImage] = images;
  for (const Layer& layer : network) {
    std::vector<float> output =
        (layer.is_pooling() ? Pool : Convolve)(layer, batch, slots[layer.input.slot]);
    for (size_t i = 0; i < output.size(); ++i) {
      if (layer.residual != kNoSlot) output[i] += slots[layer.residual][i];
      if (layer.has_relu) output[i] = std::max(output[i], 0.0F);
    }
    slots[layer.output.slot] = std::move(output);
  }
  return slots[network.back().output.slot];
}

}  // namespace resnet
