#include "tools/regtool/arguments/registry_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "importer/readers/text/text_file.h"
#include "importer/tuner/device/devices.h"
#include "lib/base/error.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

void SayWaiting(const std::string& path) {
  PrintMessage(fmt::format("waiting for another program to finish writing {}", path));
}

Status CheckNotAnInput(const std::string& output, std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(output, input, missing)) {
      return internal::Invalid("the output would replace the input {}", input);
    }
  }
  return {};
}

Status CheckSideOutput(const std::string& output, std::span<const std::string> inputs) {
  if (output.empty()) return {};
  PLANREG_TRY(CheckNotAnInput(output, inputs));
  const std::filesystem::path folder = std::filesystem::path(output).parent_path() / ".";
  if (access(output.c_str(), W_OK) != 0 && access(folder.c_str(), W_OK) != 0)
    return internal::SystemError("write", output);
  if (std::error_code missing;
      !std::filesystem::is_regular_file(output, missing) || internal::IsMissingOrEmpty(output))
    return {};
  if (internal::CheckReplaceable(output).ok())
    return internal::Invalid("will not replace {}: it is a registry", output);
  if (const auto picks = ReadLockFile(output); picks.ok() && !picks->empty())
    return internal::Invalid("will not replace {}: it is a lock file", output);
  return {};
}

Result<DeviceInfo> FindStoredDevice(std::span<const DeviceInfo> devices, std::string_view name) {
  if (devices.empty()) return Status(StatusCode::kUnknownDevice, "the registry has no devices");
  std::vector<std::string> names;
  for (const DeviceInfo& device : devices) names.push_back(device.name);
  const Result<size_t> match = importer::MatchDeviceName(names, name);
  if (match.ok()) return devices[*match];
  const std::string list = fmt::format("'{}'", fmt::join(names, "', '"));
  if (match.status().code() == StatusCode::kUnknownDevice) {
    return internal::Error(StatusCode::kUnknownDevice,
                           "the registry has no entry for '{}'; it has {}", name, list);
  }
  return internal::Error(StatusCode::kUnknownDevice, "--device must name one of {}", list);
}

Result<std::vector<importer::LockedPick>> ReadLockFile(const std::string& path) {
  PLANREG_ASSIGN(const std::string text, importer::ReadTextFile(path));
  return importer::ParseLockFile(text, path);
}

std::string DescribeContents(const importer::RegistryView& view) {
  importer::Census census;
  for (const importer::BucketView& bucket : view.buckets) census.Add(bucket);
  return fmt::format("{}, {}, {} ({} active), {}, {}", CountOf(view.devices.size(), "device"),
                     CountOf(view.buckets.size(), "bucket"), CountOf(census.kernels, "kernel"),
                     census.In(schema::State::Active), CountOf(census.samples, "sample"),
                     CountOf(census.pins, "pin"));
}

Status ReportWritten(const std::string& path) {
  PLANREG_ASSIGN(const auto written, importer::RegistryView::Open(path));
  PrintMessage(fmt::format("wrote {}: {}", path, DescribeContents(written)));
  return {};
}

}  // namespace planreg::regtool
