// What the commands that read and rewrite registry files share.
#pragma once

#include <span>
#include <string>

#include "importer/inspect/lock_file.h"
#include "importer/writer/output_file.h"
#include "lib/base/file.h"
#include "planreg/registry.h"
#include "planreg/writer.h"

namespace planreg::regtool {

// The WaitNotice of every command.
void SayWaiting(const std::string& path);

Status CheckNotAnInput(const std::string& output, std::span<const std::string> inputs);

// For a page, a log or a table: fails if the file there is an input, a registry or a lock file,
// or if it could not be written. Call it before the work.
Status CheckSideOutput(const std::string& output, std::span<const std::string> inputs);

// The device of that name, or the only one that matches it; an empty name matches all.
Result<DeviceInfo> FindStoredDevice(std::span<const DeviceInfo> devices, std::string_view name);

Result<std::vector<importer::LockedPick>> ReadLockFile(const std::string& path);

// "1 device, 2 buckets, 200 kernels (31 active), 28023 samples, 0 pins"
std::string DescribeContents(const importer::RegistryView& view);

// Tells the user what a file that was just written holds.
Status ReportWritten(const std::string& path);

}  // namespace planreg::regtool
