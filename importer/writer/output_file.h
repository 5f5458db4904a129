// The file that a command is about to write a registry to.
#pragma once

#include <string>

#include "planreg/writer.h"

namespace planreg::internal {

bool IsMissingOrEmpty(const std::string& path);

// Fails unless the file is missing, empty or a registry, if only a damaged one.
Status CheckReplaceable(const std::string& path);

// What the file holds; an empty writer if it is missing or empty.
Result<Writer> OpenOrStart(const std::string& path);

// Writer::Edit, with the device added. Starting afresh leaves out what the file has for that
// device, or all of a damaged registry. An error mentions --fresh where that would help.
Result<Writer> OpenOutput(const std::string& path, const DeviceInfo& device, bool starts_afresh,
                          const WaitNotice& on_wait);
// Whether that would succeed now. It does not wait.
Status CheckOutput(const std::string& path, const DeviceInfo& device, bool starts_afresh);

// Like Writer::Edit, but empty: for a command that replaces all that the file holds.
Result<Writer> StartReplacement(const std::string& path, const WaitNotice& on_wait);

// For a disagreement with what the file has for the device. Success passes through.
Status AdviseFresh(const std::string& path, const Status& status);

}  // namespace planreg::internal
