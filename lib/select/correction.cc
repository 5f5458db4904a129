#include "lib/select/correction.h"

#include <algorithm>
#include <bit>

#include "lib/base/cpu.h"
#include "lib/base/vectors.h"
#include "lib/model/residual_steps.h"

namespace planreg::internal {

// Everything here is inlined, to be compiled for the caller's instruction set.
struct Correction::Evaluator {
  static_assert(kShortlist == kBlockLanes && kResidualUnitBlock == kBlockLanes);

  [[gnu::always_inline]] static void ComputeInputs(const Correction& self,
                                                   const float* const* columns,
                                                   const uint32_t* places,
                                                   const EightFloats& times_ns,
                                                   float (*values)[kBlockLanes]) {
    EightFloats features[kMaxFeatures];
    for (uint32_t rest = self.problem_features_; rest != 0; rest &= rest - 1) {
      LoadVector(features[std::countr_zero(rest)], columns[std::countr_zero(rest)]);
    }
    for (uint32_t rest = self.lane_features_; rest != 0; rest &= rest - 1) {
      Gather(features[std::countr_zero(rest)], columns[std::countr_zero(rest)], places);
    }
    for (const Input& input : self.block_inputs_) {
      const schema::ResidualInput& rule = input.rule;
      EightFloats x = rule.source() == kLinearTimeSource ? times_ns : features[rule.source()];
      if (rule.divisor() != kNoDivisor) x /= features[rule.divisor()] * features[rule.quotient()];
      ScaleResidualInput(x, rule);
      StoreVector(*values++, x);
    }
  }

  // Each lane of the result is the sum of the lanes of one vector.
  [[gnu::always_inline]] static void SumEach(EightFloats& total,
                                             EightFloats (&parts)[kBlockLanes]) {
    EightFloats even, odd;
#pragma GCC unroll 6
    for (size_t i = 0; i < 6; ++i) {
      // Four sums of pairs overwrite the first four vectors, and then two sums of those.
      const size_t to = i % 4;
      Shuffle<0, 2, 8, 10, 4, 6, 12, 14>(even, parts[2 * to], parts[2 * to + 1]);
      Shuffle<1, 3, 9, 11, 5, 7, 13, 15>(odd, parts[2 * to], parts[2 * to + 1]);
      parts[to] = even + odd;
    }
    Shuffle<0, 1, 2, 3, 8, 9, 10, 11>(even, parts[0], parts[1]);
    Shuffle<4, 5, 6, 7, 12, 13, 14, 15>(odd, parts[0], parts[1]);
    total = even + odd;
  }

  [[gnu::always_inline]] static void Run(const Correction& self, const float* const* features,
                                         const uint32_t* places, const uint32_t* rows,
                                         float* times_ns) {
    const std::span<const Input> inputs = self.block_inputs_;
    alignas(EightFloats) float values[kMaxResidualInputs][kBlockLanes];
    EightFloats times;
    LoadVector(times, times_ns);
    ComputeInputs(self, features, places, times, values);

    // From here on a vector holds eight units of one candidate.
    EightFloats outputs[kBlockLanes];
#pragma GCC unroll 8
    for (EightFloats& output : outputs) output = EightFloats{};
    for (size_t first = 0; first < self.unit_count_; first += kResidualUnitBlock) {
      EightFloats weights;
      EightFloats shared = {};
      for (size_t i = 0; i < self.problem_input_count_; ++i) {
        LoadVector(weights, inputs[i].weights + first);
        shared += weights * values[i][0];
      }
      EightFloats sums[kBlockLanes];
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kBlockLanes; ++lane) {
        LoadVector(sums[lane], &self.kernel_sums_[rows[lane] * self.unit_count_ + first]);
      }
      for (size_t i = self.problem_input_count_; i < inputs.size(); ++i) {
        LoadVector(weights, inputs[i].weights + first);
#pragma GCC unroll 8
        for (size_t lane = 0; lane < kBlockLanes; ++lane) sums[lane] += weights * values[i][lane];
      }
      LoadVector(weights, self.residual_.output_weights()->data() + first);
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kBlockLanes; ++lane) {
        const EightFloats sum = sums[lane] + shared;
        outputs[lane] += (sum > 0.0f ? sum : 0.0f) * weights;
      }
    }
    EightFloats output;
    SumEach(output, outputs);
    output += self.residual_.output_bias();
    CorrectTimes(times, output);
    StoreVector(times_ns, times);
  }
};

Correction::Correction(const schema::Residual& residual, const Family& family)
    : residual_(residual), unit_count_(residual.hidden_biases()->size()) {
  const auto dependencies_of = [&](uint8_t feature) {
    return family.program[family.record.features[feature]->node].dependencies;
  };
  const float* weights = residual.hidden_weights()->data();
  for (const schema::ResidualInput* rule : *residual.inputs()) {
    int dependencies = rule->source() == kLinearTimeSource ? kOnProblem | kOnDescriptor
                                                           : dependencies_of(rule->source());
    if (rule->divisor() != kNoDivisor) {
      dependencies |= dependencies_of(rule->divisor()) | dependencies_of(rule->quotient());
    }
    const Input input{*rule, weights};
    weights += unit_count_;
    if (!(dependencies & kOnProblem)) {
      kernel_inputs_.push_back(input);
    } else if (dependencies & kOnDescriptor) {
      block_inputs_.push_back(input);
    } else {
      block_inputs_.insert(block_inputs_.begin() + problem_input_count_++, input);
    }
  }
  const auto read = [&](uint8_t feature) {
    (dependencies_of(feature) & kOnDescriptor ? lane_features_ : problem_features_) |= 1u
                                                                                       << feature;
  };
  for (const Input& input : block_inputs_) {
    if (input.rule.source() != kLinearTimeSource) read(input.rule.source());
    if (input.rule.divisor() == kNoDivisor) continue;
    read(input.rule.divisor());
    read(input.rule.quotient());
  }
  kernel_sums_.resize(unit_count_);  // Row 0 is for lanes with no kernel.
}

uint32_t Correction::AddKernel(uint32_t residual_index, std::span<const double> features) {
  const size_t start = kernel_sums_.size();
  const float* biases = residual_.hidden_biases()->data();
  kernel_sums_.insert(kernel_sums_.end(), biases, biases + unit_count_);
  float* sums = kernel_sums_.data() + start;
  const auto add = [&](const float* weights, float value) {
#pragma omp simd
    for (size_t unit = 0; unit < unit_count_; ++unit) sums[unit] += weights[unit] * value;
  };
  for (const auto& [rule, weights] : kernel_inputs_) {
    auto x = static_cast<float>(features[rule.source()]);
    if (rule.divisor() != kNoDivisor) {
      x /= static_cast<float>(features[rule.divisor()]) *
           static_cast<float>(features[rule.quotient()]);
    }
    EightFloats value = {x};
    ScaleResidualInput(value, rule);
    add(weights, value[0]);
  }
  const size_t code_size = residual_.code_size();
  for (size_t i = 0; i < code_size; ++i) {
    add(residual_.hidden_weights()->data() + (residual_.inputs()->size() + i) * unit_count_,
        residual_.kernel_codes()->Get(residual_index * code_size + i));
  }
  return start / std::max<size_t>(unit_count_, 1);
}

void Correction::Apply(const float* const* features, const uint32_t places[kBlockLanes],
                       const uint32_t rows[kBlockLanes], float times_ns[kBlockLanes]) const {
  Vectorised<Evaluator::Run>::Run(*this, features, places, rows, times_ns);
}

}  // namespace planreg::internal
