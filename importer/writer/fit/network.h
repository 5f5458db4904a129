#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "lib/base/random.h"
#include "schema/residual_generated.h"

namespace planreg::internal {

// The residual's network while it is trained, by Adam with decoupled weight decay.
class TrainableNetwork {
 public:
  static constexpr size_t kUnits = 40;
  static constexpr size_t kCodeSize = 4;

  // What a forward pass leaves for the backward one.
  struct Pass {
    std::span<const float> inputs;
    uint32_t kernel;
    float activations[kUnits];
    float output;
  };

  TrainableNetwork(size_t input_count, size_t kernel_count, Random& random);

  Pass Forward(std::span<const float> inputs, uint32_t kernel) const;
  // Adds to the gradient. `slope` is the loss's derivative with respect to the pass's output.
  void Backward(const Pass& pass, float slope);
  // Moves against the gradient, and clears it.
  void Step(float rate);

  // Fills everything but the inputs.
  void Export(schema::ResidualT& residual) const;

 private:
  struct Parameters {
    Parameters(size_t size, double spread, float decay_rate, Random& random);

    float decay;
    std::vector<float> values, gradient, mean_gradient, mean_square;
  };

  size_t input_count_;
  Parameters codes_, hidden_biases_, hidden_weights_, output_weights_, output_bias_;
  float unfilled_share_ = 1;  // Of the running mean squares, which start from zero.
};

}  // namespace planreg::internal
