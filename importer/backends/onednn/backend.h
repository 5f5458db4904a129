// oneDNN's engines as devices. Number 0 is the CPU, and the GPUs follow.
#pragma once

#include <dnnl.hpp>

namespace planreg::importer {

// Throws dnnl::error.
dnnl::engine OpenOneDnnEngine(size_t number);

// OMP_NUM_THREADS, or else the processors that this process may run on.
int OneDnnThreadCount();

}  // namespace planreg::importer
