#include "network.h"

#include <cmath>
#include <random>

namespace resnet {
namespace {

// Uniform within `bound`, in steps of a power of two that leave at most eight bits.
std::vector<float> Draw(int64_t count, double bound, std::mt19937* random) {
  const double step = std::exp2(std::ceil(std::log2(bound)) - 7);
  const auto steps = static_cast<int64_t>(bound / step);
  std::vector<float> values(count);
  for (float& value : values) {
    const auto drawn = static_cast<int64_t>((*random)() % (2 * steps + 1));
    value = static_cast<float>(step * static_cast<double>(drawn - steps));
  }
  return values;
}

class NetworkBuilder {
 public:
  Activation Add(Layer layer) {
    layer.output.side = (layer.input.side - 1) / layer.stride + 1;
    return network_.emplace_back(std::move(layer)).output;
  }

  // `gain` is the factor by which the convolution multiplies the mean square.
  Activation AddConv(Layer layer, double gain) {
    const int64_t fan_in = layer.input.channels * layer.filter * layer.filter;
    const double bound = std::sqrt(3 * gain / static_cast<double>(fan_in));
    layer.weights = Draw(layer.output.channels * fan_in, bound, &random_);
    layer.bias = Draw(layer.output.channels, 0.125, &random_);
    return Add(std::move(layer));
  }

  Activation AddBlock(const Activation& trunk, int64_t width, int64_t stride) {
    const Activation reduced = AddConv({trunk, {kInnerA, 0, width}}, 2);
    const Activation mixed = AddConv({reduced, {kInnerB, 0, width}, 3, stride}, 2);
    Slot residual = trunk.slot;
    if (trunk.channels != 4 * width)
      residual = AddConv({trunk, {kShortcut, 0, 4 * width}, 1, stride, kNoSlot, false}, 1).slot;
    const Slot next = trunk.slot == kTrunkA ? kTrunkB : kTrunkA;
    return AddConv({mixed, {next, 0, 4 * width}, 1, 1, residual}, 0.25);
  }

  Network Finish() { return std::move(network_); }

 private:
  Network network_;
  std::mt19937 random_{50};
};

}  // namespace

Network MakeResNet50(int64_t image_side) {
  NetworkBuilder builder;
  const Activation stem = builder.AddConv({{kImage, image_side, 3}, {kTrunkA, 0, 64}, 7, 2}, 2);
  Activation trunk = builder.Add({stem, {kTrunkB, 0, 64}, 3, 2});
  int64_t width = 64;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block)
      trunk = builder.AddBlock(trunk, width, block == 0 && width > 64 ? 2 : 1);
    width *= 2;
  }
  return builder.Finish();
}

std::vector<float> MakeImages(const Network& network, int64_t batch) {
  std::mt19937 random(224);
  return Draw(network.front().input.Elements(batch), 1, &random);
}

}  // namespace resnet
