#pragma once

#include "importer/tuner/device/backend.h"

namespace planreg::importer {

// A kernel of the timer or the calibration. It takes its buffers first, and then its numbers.
struct OwnKernel {
  std::span<const std::string_view> files;  // Of the built-in sources.
  std::string_view name;
  size_t groups = 1;
  size_t threads = 1;
  std::vector<DeviceBuffer> buffers;
  std::vector<std::pair<PlanArgument::Kind, double>> numbers;
};

// Halves its work-groups until the driver allows them. Several stay as many threads in all.
Status ShrinkToLimit(DeviceQueue* queue, OwnKernel* kernel);

// As a plan of one step, bound to its buffers, so that a backend needs no second way to launch.
Result<std::unique_ptr<PreparedPlan>> PrepareOwnKernel(DeviceQueue* queue, const OwnKernel& kernel);

}  // namespace planreg::importer
