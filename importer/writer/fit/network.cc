#include "importer/writer/fit/network.h"

#include <cmath>
#include <cstring>

#include "lib/base/cpu.h"
#include "lib/base/vectors.h"

namespace planreg::internal {
namespace {

// Corrections are small. Scaling the output keeps every layer's weights near 1, to suit one rate.
constexpr float kNetworkOutputScale = 0.2f;
constexpr float kNetworkWeightDecay = 0.25f;

// Explicit vectors fix the order of every sum, whatever the compiler and processor.
using FourFloats = float __attribute__((vector_size(16)));
constexpr size_t kUnitVectors = TrainableNetwork::kUnits / 4;

[[gnu::always_inline]] inline FourFloats LoadFour(const float* from) {
  FourFloats x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

// to += factor * from, over all units.
[[gnu::always_inline]] inline void AddScaledUnits(float* __restrict to, float factor,
                                                  const float* __restrict from) {
#pragma GCC unroll 16
  for (size_t i = 0; i < kUnitVectors; ++i) {
    const FourFloats sum = LoadFour(to + 4 * i) + factor * LoadFour(from + 4 * i);
    std::memcpy(to + 4 * i, &sum, sizeof sum);
  }
}

// The next two loops take most of a fit's time. Units are independent, so the width of the vectors
// changes no bit.
constexpr size_t kVectorsInRow = TrainableNetwork::kUnits * sizeof(float) / sizeof(EightFloats);

// sums += factors[i] * rows[i], for each i in turn.
[[gnu::always_inline]] inline void SumRows(std::span<const float> factors, const float* rows,
                                           float* sums) {
  EightFloats totals[kVectorsInRow];
  std::memcpy(totals, sums, sizeof totals);
  for (const float factor : factors) {
#pragma GCC unroll 16
    for (size_t i = 0; i < kVectorsInRow; ++i) {
      EightFloats row;
      std::memcpy(&row, rows, sizeof row);
      totals[i] += factor * row;
      rows += sizeof row / sizeof(float);
    }
  }
  std::memcpy(sums, totals, sizeof totals);
}

// rows[i] += scale * factors[i] * units, for each i.
[[gnu::always_inline]] inline void AddToRows(std::span<const float> factors, float scale,
                                             const float* units, float* rows) {
  EightFloats parts[kVectorsInRow];
  std::memcpy(parts, units, sizeof parts);
  for (const float factor : factors) {
    const float scaled = scale * factor;
#pragma GCC unroll 16
    for (size_t i = 0; i < kVectorsInRow; ++i) {
      EightFloats row;
      std::memcpy(&row, rows, sizeof row);
      row += scaled * parts[i];
      std::memcpy(rows, &row, sizeof row);
      rows += sizeof row / sizeof(float);
    }
  }
}

float DotOverUnits(const float* a, const float* b) {
  FourFloats sum = {};
  for (size_t i = 0; i < kUnitVectors; ++i) sum += LoadFour(a + 4 * i) * LoadFour(b + 4 * i);
  return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

// to = x where `gate` is positive and 0 elsewhere, over all units and without branches.
void GateUnits(float* to, const float* x, const float* gate) {
  for (size_t i = 0; i < kUnitVectors; ++i) {
    const FourFloats gated = LoadFour(gate + 4 * i) > 0.0f ? LoadFour(x + 4 * i) : 0.0f;
    std::memcpy(to + 4 * i, &gated, sizeof gated);
  }
}

}  // namespace

TrainableNetwork::Parameters::Parameters(size_t size, double spread, float decay_rate,
                                         Random& random)
    : decay(decay_rate), values(size), gradient(size), mean_gradient(size), mean_square(size) {
  for (float& value : values) value = static_cast<float>(spread * (2 * random.Uniform() - 1));
}

TrainableNetwork::TrainableNetwork(size_t input_count, size_t kernel_count, Random& random)
    : input_count_(input_count),
      codes_(kernel_count * kCodeSize, 0, kNetworkWeightDecay, random),
      hidden_biases_(kUnits, 0, 0, random),
      hidden_weights_((input_count + kCodeSize) * kUnits,
                      1.2 / std::sqrt(static_cast<double>(input_count + kCodeSize)),
                      kNetworkWeightDecay, random),
      output_weights_(kUnits, 0.05, kNetworkWeightDecay, random),
      output_bias_(1, 0, 0, random) {}

TrainableNetwork::Pass TrainableNetwork::Forward(std::span<const float> inputs,
                                                 uint32_t kernel) const {
  float sums[kUnits];
  std::memcpy(sums, hidden_biases_.values.data(), sizeof sums);
  const float* code = codes_.values.data() + kernel * kCodeSize;
  const float* weights = hidden_weights_.values.data();
  Vectorised<SumRows>::Run(inputs, weights, sums);
  Vectorised<SumRows>::Run({code, kCodeSize}, weights + input_count_ * kUnits, sums);
  Pass pass = {.inputs = inputs, .kernel = kernel};
  GateUnits(pass.activations, sums, sums);
  pass.output =
      kNetworkOutputScale *
      (output_bias_.values[0] + DotOverUnits(pass.activations, output_weights_.values.data()));
  return pass;
}

void TrainableNetwork::Backward(const Pass& pass, float slope) {
  output_bias_.gradient[0] += slope;
  AddScaledUnits(output_weights_.gradient.data(), slope, pass.activations);

  float unit_slopes[kUnits];  // Of the output, with respect to each unit's sum.
  GateUnits(unit_slopes, output_weights_.values.data(), pass.activations);
  AddScaledUnits(hidden_biases_.gradient.data(), slope, unit_slopes);
  float* gradient = hidden_weights_.gradient.data();
  Vectorised<AddToRows>::Run(pass.inputs, slope, unit_slopes, gradient);
  for (size_t i = 0; i < kCodeSize; ++i) {
    const size_t element = pass.kernel * kCodeSize + i;
    const size_t first_weight = (input_count_ + i) * kUnits;
    AddScaledUnits(&hidden_weights_.gradient[first_weight], slope * codes_.values[element],
                   unit_slopes);
    codes_.gradient[element] +=
        slope * DotOverUnits(unit_slopes, &hidden_weights_.values[first_weight]);
  }
}

void TrainableNetwork::Step(float rate) {
  constexpr float kGradientBlend = 0.1f;
  constexpr float kSquareBlend = 0.01f;
  // Keeps the state of an unused parameter from decaying into slow subnormal numbers.
  constexpr float kTrickle = 1e-12f;
  unfilled_share_ = unfilled_share_ > 1e-9f ? unfilled_share_ * (1 - kSquareBlend) : 0;
  const float square_scale = 1 / (1 - unfilled_share_);
  for (Parameters* layer :
       {&codes_, &hidden_biases_, &hidden_weights_, &output_weights_, &output_bias_}) {
    for (size_t i = 0; i < layer->values.size(); ++i) {
      const float gradient = layer->gradient[i] + kTrickle;
      float& mean = layer->mean_gradient[i];
      float& square = layer->mean_square[i];
      mean += kGradientBlend * (gradient - mean);
      square += kSquareBlend * (gradient * gradient - square);
      layer->values[i] -= rate * (mean / (std::sqrt(square * square_scale) + 1e-6f) +
                                  layer->decay * layer->values[i]);
      layer->gradient[i] = 0;
    }
  }
}

void TrainableNetwork::Export(schema::ResidualT& residual) const {
  residual.code_size = kCodeSize;
  residual.kernel_codes = codes_.values;
  residual.hidden_biases = hidden_biases_.values;
  residual.hidden_weights = hidden_weights_.values;
  residual.output_weights = output_weights_.values;
  for (float& weight : residual.output_weights) weight *= kNetworkOutputScale;
  residual.output_bias = kNetworkOutputScale * output_bias_.values[0];
}

}  // namespace planreg::internal
