// What a build's stages cost. The rates were measured on an H200 and on two CPU cores with PoCL.
#pragma once

#include <cstddef>

#include "planreg/device.h"

namespace planreg::importer {

struct WorkCount {
  size_t kernels = 0;
  size_t programs = 0;
  size_t samples = 0;  // Those still to be taken.

  void Add(const WorkCount& other);
};

double EstimateSeconds(const WorkCount& work, const DeviceInfo& device, size_t workers);

// How much of the time that is left can go on measuring, so that the final fit ends within it too.
double SecondsForMeasuring(double seconds_left, size_t samples_so_far, size_t buckets,
                           const DeviceInfo& device);

}  // namespace planreg::importer
