#pragma once

#include <cstdlib>
#include <string>

namespace planreg::testing {

inline std::string Setting(const char* variable, const std::string& otherwise) {
  const char* value = std::getenv(variable);
  return value ? value : otherwise;
}

// The device that tests run kernels on, as for regtool's --device.
inline std::string TestDevice() { return Setting("PLANREG_TEST_DEVICE", "cpu"); }

}  // namespace planreg::testing
