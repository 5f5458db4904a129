// Stands between the launcher and the real OpenCL library, to count calls and to change answers.
#pragma once

#include <atomic>
#include <string>

namespace planreg::testing {

struct DriverSpy {
  std::atomic<int> compiled = 0;  // Programs made from source.
  std::atomic<int> loaded = 0;    // Programs made from a binary.
  std::atomic<int> buffers = 0;   // Buffers and sub-buffers made.
  std::atomic<int> launches = 0;
  std::atomic<long> allocations = 0;  // What the driver allocated in calls that enqueue.

  std::string driver_version;  // If not empty, it replaces the real one.
  bool refuses_binaries = false;
  bool refuses_launches = false;
  bool has_second_device = false;   // Programs then list another device before the real one.
  size_t kernel_threads = 0;        // If not 0, each kernel's limit on a work-group.
  size_t sub_buffer_alignment = 0;  // If not 0, in bytes.
};

// Forgets all earlier counts and settings.
DriverSpy& StartSpying();

}  // namespace planreg::testing
