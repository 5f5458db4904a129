#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "importer/tuner/device/backend.h"

namespace planreg::importer {

// The environment as it was before the first ListDevices. Some OpenCL loaders cut up variables such
// as OCL_ICD_FILENAMES in place, and a child that inherited them would miss devices.
const std::vector<std::string>& OriginalEnvironment();

// Fails if there is none.
Result<std::vector<Device>> ListDevices(const Backend& backend);

// `choice` is auto (a GPU if there is one), gpu, cpu, a number from the list, or a
// part of one device name in any letter case.
Result<Device> ChooseDevice(const Backend& backend, std::string_view choice);

// Fails, with the remedy, if the backend cannot compile and launch the family here.
Status CheckLaunchable(const Backend& backend, const FamilySpec& family);

// The index of the name that `choice` equals or, failing that, has as whole words, in any letter
// case: "L4" is not "L40S". Equal names count as one.
Result<size_t> MatchDeviceName(const std::vector<std::string>& names, std::string_view choice);

}  // namespace planreg::importer
