#pragma once

#include "importer/bench/device_queue.h"
#include "importer/bench/timer.h"
#include "planreg/device.h"

namespace planreg::importer {

// Measures the calibrated facts that analytic models read; docs/bnorm.md gives the method.
Result<Calibration> CalibrateDevice(DeviceQueue* queue, Timer* timer);

}  // namespace planreg::importer
