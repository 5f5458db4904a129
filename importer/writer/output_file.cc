#include "importer/writer/output_file.h"

#include <filesystem>
#include <fstream>

#include "importer/writer/contents.h"
#include "importer/writer/rewrite_lock.h"
#include "lib/base/error.h"
#include "lib/store/format.h"

namespace planreg {

struct WriterAccess {
  static Writer Holding(std::unique_ptr<internal::RewriteLock> lock, Writer writer) {
    writer.lock_ = std::move(lock);
    return writer;
  }

  static void RemoveDevice(const std::string& name, Writer* writer) {
    writer->contents_->devices.erase(name);
    std::erase_if(writer->contents_->notes,
                  [&](const auto& entry) { return entry.first.first == name; });
    std::erase_if(writer->contents_->buckets,
                  [&](const auto& entry) { return entry.second.name.device == name; });
  }
};

namespace internal {
namespace {

// A registry that was cut at the end of a page has no seal, and nor has any other LMDB file. Only
// the catalog tells them apart.
bool MayBeAnotherLmdbFile(const std::string& path) {
  constexpr size_t kSmallestPage = 4096;
  constexpr size_t kSearchedBytes = size_t{1} << 24;
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (size % kSmallestPage != 0) return false;
  std::string start(std::min(size, kSearchedBytes), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.find(kKeyEncoding) == std::string::npos;
}

Result<Writer> ReadOutput(const std::string& path, const DeviceInfo& device, bool starts_afresh) {
  Result<Writer> writer = OpenOrStart(path);
  if (!writer.ok()) PLANREG_TRY(CheckReplaceable(path));
  if (writer.status().code() == StatusCode::kDamaged) {
    if (!starts_afresh)
      return Error(StatusCode::kDamaged, "{}; --fresh replaces it", writer.status().message());
    writer = Writer();
  }
  PLANREG_TRY(writer.status());
  if (starts_afresh) WriterAccess::RemoveDevice(device.name, &*writer);
  PLANREG_TRY(AdviseFresh(path, writer->AddDevice(device)));
  return writer;
}

}  // namespace

bool IsMissingOrEmpty(const std::string& path) {
  std::error_code error;
  return !std::filesystem::exists(path, error) || std::filesystem::file_size(path, error) == 0;
}

Status CheckReplaceable(const std::string& path) {
  if (IsMissingOrEmpty(path)) return {};
  Status status = SealedFile::Open(path).status();
  if (status.code() == StatusCode::kUnsupported) return status;  // The file is not to blame.
  if (status.ok() || status.code() == StatusCode::kNewerFormat ||
      (status.code() == StatusCode::kDamaged && !MayBeAnotherLmdbFile(path))) {
    return {};
  }
  return Error(status.code(), "{}; it will not be replaced, so remove it or choose another output",
               status.message());
}

Result<Writer> OpenOrStart(const std::string& path) {
  return IsMissingOrEmpty(path) ? Writer() : Writer::Open(path);
}

Result<Writer> OpenOutput(const std::string& path, const DeviceInfo& device, bool starts_afresh,
                          const WaitNotice& on_wait) {
  PLANREG_ASSIGN(auto lock, RewriteLock::Take(path, on_wait));
  PLANREG_ASSIGN(Writer writer, ReadOutput(path, device, starts_afresh));
  return WriterAccess::Holding(std::move(lock), std::move(writer));
}

Status CheckOutput(const std::string& path, const DeviceInfo& device, bool starts_afresh) {
  return ReadOutput(path, device, starts_afresh).status();
}

Result<Writer> StartReplacement(const std::string& path, const WaitNotice& on_wait) {
  PLANREG_ASSIGN(auto lock, RewriteLock::Take(path, on_wait));
  PLANREG_TRY(CheckReplaceable(path));
  return WriterAccess::Holding(std::move(lock), Writer());
}

Status AdviseFresh(const std::string& path, const Status& status) {
  if (status.ok()) return status;
  return Error(status.code(), "{}: {}; --fresh discards what the file has for this device", path,
               status.message());
}

}  // namespace internal
}  // namespace planreg
