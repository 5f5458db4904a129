// For tests that link the importer.
#pragma once

#include "importer/backends/backends.h"
#include "importer/tuner/device/devices.h"
#include "tests/support/device.h"
#include "tests/support/testing.h"

namespace planreg::testing {

inline Result<importer::Device> FindTestDevice(const std::string& choice = TestDevice()) {
  return importer::ChooseDevice(
      *Value(importer::FindBackend(Setting("PLANREG_TEST_BACKEND", "opencl"))), choice);
}

inline std::unique_ptr<importer::DeviceQueue> OpenTestQueue(
    const std::string& choice = TestDevice()) {
  const importer::Device device = Value(FindTestDevice(choice));
  return Value(device.backend->open_queue(device, ""));
}

}  // namespace planreg::testing
