// A stand-in for NVIDIA's driver, found through LD_LIBRARY_PATH. It runs OpenCL C programs for
// real, on PoCL, and only records the launches of machine code. Its device memory is the host's.
//
//   Device 0   compute capability 7.5, so that only portable kernels fit
//   Device 1   9.0
//
// STAND_IN_WITHOUT_COMPILER=1 makes its OpenCL compiler fail.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lib/cuda/driver.h"

namespace planreg::testing {

// The stand-in compiler's "PTX" holds these two lines, each followed by what it names.
inline constexpr std::string_view kOptionsMark = "\n// options\n";
inline constexpr std::string_view kSourceMark = "\n// source\n";

struct RecordedLaunch {
  std::string kernel;
  cuda::LaunchConfig config;
  std::vector<cuda::LaunchAttribute> attributes;
  std::vector<std::string> arguments;  // Their bytes.
};

// What the stand-in puts in a tensor map.
struct RecordedTensorMap {
  cuda::Address address;
  uint64_t flags;
  int type, rank, swizzle, promotion;
  std::array<uint64_t, 2> sizes;
  uint64_t first_stride;
  std::array<uint32_t, 2> box;
  int lower_corner, upper_corner;
};

struct DriverRecord {
  std::map<std::string, int, std::less<>> calls;  // By symbol.
  RecordedLaunch last_launch;                     // Of machine code.
};

}  // namespace planreg::testing

// Moves out what has been recorded since the last call.
extern "C" void TakeDriverRecord(planreg::testing::DriverRecord* record);
