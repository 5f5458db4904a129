// ResNet-50 v1.5 up to its last convolution, with batch normalisation folded into the biases.
#pragma once

#include <cstdint>
#include <vector>

namespace resnet {

// Activations live in a few buffers that the layers reuse. All are channels last.
enum Slot { kNoSlot = -1, kImage, kTrunkA, kTrunkB, kInnerA, kInnerB, kShortcut, kSlotCount };

struct Activation {
  Slot slot = kNoSlot;
  int64_t side = 0;
  int64_t channels = 0;

  int64_t Elements(int64_t batch) const { return batch * side * side * channels; }
};

// output = relu(convolve(input) + bias + residual), or with no weights a 3x3 max pooling.
struct Layer {
  Activation input;
  Activation output;
  int64_t filter = 1;
  int64_t stride = 1;
  Slot residual = kNoSlot;
  bool has_relu = true;
  std::vector<float> weights;  // oihw
  std::vector<float> bias;

  bool is_pooling() const { return weights.empty(); }
  int64_t padding() const { return filter / 2; }
};

using Network = std::vector<Layer>;

// Weights and images are seeded, and exact in f16.
Network MakeResNet50(int64_t image_side);
std::vector<float> MakeImages(const Network& network, int64_t batch);

// The last layer's output, computed by oneDNN on the CPU in f32.
std::vector<float> ComputeReference(const Network& network, int64_t batch,
                                    const std::vector<float>& images);

}  // namespace resnet
