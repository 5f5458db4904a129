// For tests that run on the stand-in driver.
#pragma once

#include <memory>
#include <span>

#include "lib/cuda/driver.h"
#include "planreg/family_spec.h"
#include "tests/lib/cuda/stand_in/stand_in.h"
#include "tests/support/testing.h"

namespace planreg::testing {

inline constexpr int kTuring = 0;
inline constexpr int kHopper = 1;

// Makes the device's context current, and forgets the calls so far.
cuda::Context UseStandIn(int device);
DriverRecord TakeRecord();
// Reports a skip where there is none.
bool HasNvrtc();

// Device memory that holds the values. The host can read it too.
std::shared_ptr<float[]> OnDevice(std::span<const float> values);

// A selector over the given descriptors of a family, none of which was timed.
Selector SelectorOfFamily(const FamilySpec& family, const Problem& like,
                          std::span<const std::vector<int64_t>> descriptors,
                          SelectorOptions options);
// Forces no kernel, and ranks untimed ones too.
Result<Plan> FirstPlan(const Selector& selector, const Problem& problem);

}  // namespace planreg::testing
