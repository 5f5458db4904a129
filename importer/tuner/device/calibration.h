#pragma once

#include "importer/tuner/device/timer.h"
#include "planreg/device.h"

namespace planreg::importer {

// Measures the calibrated facts that analytic models read; docs/internals/bnorm.md gives the
// method.
Result<Calibration> CalibrateDevice(DeviceQueue* queue, Timer* timer);

}  // namespace planreg::importer
