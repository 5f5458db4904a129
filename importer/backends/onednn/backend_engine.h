// oneDNN's engines as devices. Number 0 is the CPU, and the GPUs follow.
#pragma once

#include <string_view>

#include "importer/backends/opencl/devices.h"

namespace dnnl {
struct engine;  // NOLINT(readability-identifier-naming)
}

namespace planreg::importer {

// `choice` is auto (a GPU if oneDNN has one), gpu, cpu, a number, or a part of one name.
Result<Device> ChooseOneDnnDevice(std::string_view choice);

// Throws dnnl::error.
dnnl::engine OpenOneDnnEngine(size_t number);

// OMP_NUM_THREADS, or else the processors that this process may run on.
int OneDnnThreadCount();

}  // namespace planreg::importer
