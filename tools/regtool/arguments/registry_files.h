// What the commands that read and rewrite registry files share.
#pragma once

#include <span>
#include <string>

#include "importer/writer/contents.h"
#include "importer/writer/output_file.h"
#include "lib/base/file.h"
#include "planreg/registry.h"
#include "planreg/writer.h"

namespace planreg::regtool {

// Waits for other commands that rewrite a file in the same folder, and keeps them out while the
// result lives, so that none loses another's change. It creates no file.
internal::FileDescriptor LockForRewrite(const std::string& path);

Status CheckNotAnInput(const std::string& output, std::span<const std::string> inputs);

// For a page, a log or a table: fails if the file there is an input, a registry or a lock file.
Status CheckSideOutput(const std::string& output, std::span<const std::string> inputs);

// The device of that name, or the only one that matches it; an empty name matches all.
Result<DeviceInfo> FindStoredDevice(std::span<const DeviceInfo> devices, std::string_view name);

// A registry with all its records read and checked.
struct LoadedRegistry {
  Registry registry;
  internal::Contents contents;

  static Result<LoadedRegistry> Load(const std::string& path);

  // Null if the device has none for such problems.
  const internal::DraftBucket* FindBucket(std::string_view device, const Problem& like) const;
};

struct Census {
  size_t kernels = 0;
  size_t active_kernels = 0;
  size_t problems = 0;
  size_t exact_problems = 0;
  size_t samples = 0;
  size_t failures = 0;
  size_t pins = 0;

  void Add(const internal::DraftBucket& bucket);
};

// "1 device, 2 buckets, 200 kernels (31 active), 28023 samples, 0 pins"
std::string DescribeContents(const internal::Contents& contents);

// Tells the user what a file that was just written holds.
Status ReportWritten(const std::string& path);

}  // namespace planreg::regtool
