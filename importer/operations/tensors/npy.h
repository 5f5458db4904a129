#pragma once

#include <filesystem>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/status.h"

namespace planreg::importer {

// Writes the values as a NumPy array of f32 in C order. The folder must exist.
Status WriteNpy(const std::filesystem::path& path, const HostTensor& tensor);

}  // namespace planreg::importer
