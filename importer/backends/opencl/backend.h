// OpenCL's own handles, for programs that call a library on the backend's device.
#pragma once

#include "importer/tuner/device/backend.h"
#include "planreg/opencl.h"

namespace planreg::importer {

// Those of all platforms, by Device::number.
std::vector<cl_device_id> OpenClDevices();

// The queue must be this backend's. Its buffers hold a cl_mem, and its events a cl_event.
cl_command_queue OpenClQueueOf(DeviceQueue* queue);

}  // namespace planreg::importer
