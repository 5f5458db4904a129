#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "planreg/status.h"
#include "schema/residual_generated.h"

namespace planreg::internal {

// How many of the kernels with the lowest linear times are corrected.
inline constexpr int kShortlist = 8;
inline constexpr int kMaxFeatures = 32;

// Checks a record that passed the FlatBuffers verifier against the group that it belongs to.
// Fails with kDamaged.
Status ValidateResidual(const schema::Residual& residual, size_t feature_count,
                        size_t kernel_count);

// Turns the linear times of the first `count` lanes into corrected ones, which are positive and
// finite. `features` has a row for each of the group's features and may hold any values;
// `kernels` are indices within the group. Other lanes are ignored, but must be initialised.
// The residual must have been validated. A lane's result does not depend on the other lanes.
void ApplyResidual(const schema::Residual& residual, const float features[][kShortlist],
                   const uint32_t kernels[kShortlist], int count, float times_ns[kShortlist]);

// The rest is shared with the fitter. residual.fbs gives the meanings.

inline constexpr uint8_t kLinearTimeSource = 255;
inline constexpr uint8_t kNoDivisor = 255;
inline constexpr size_t kMaxResidualInputs = 64;  // The kernel's code included.
inline constexpr size_t kResidualUnitBlock = 8;

// Fills a row of `values` for each input.
void ComputeResidualInputs(std::span<const schema::ResidualInput> inputs,
                           const float features[][kShortlist], const float times_ns[kShortlist],
                           float values[][kShortlist]);

}  // namespace planreg::internal
