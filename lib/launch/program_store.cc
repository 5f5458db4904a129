#include "lib/launch/program_store.h"

#include <filesystem>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/launch/program_text.h"

namespace planreg::internal {
namespace {

constexpr size_t kMaxBinaryBytes = size_t{1} << 28;
constexpr size_t kChecksumDigits = 32;

// Empty unless the file is whole: drivers may crash on a damaged binary.
std::string ReadBinary(const std::string& path) {
  const auto file = ReadWholeFile(path, kMaxBinaryBytes);
  if (!file.ok() || file->size() <= kChecksumDigits) return {};
  std::string binary = file->substr(kChecksumDigits);
  if (!file->starts_with(ToHex(HashBytes(binary)))) return {};
  return binary;
}

// A cache that cannot be written costs only time, so failures are not reported.
void SaveBinary(const std::filesystem::path& path, const std::string& binary) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  static_cast<void>(ReplaceFile(path, ToHex(HashBytes(binary)) + binary));
}

}  // namespace

Result<const LoadedProgram*> ProgramStore::Get(const PlanStep& step) {
  const Hash128 key = HashBytes(identity_ + "\n" + step.BuildOptions() + "\n" + JoinSources(step));
  std::unique_lock finding(entries_mutex_);
  Entry& entry = entries_[key];
  finding.unlock();
  const std::lock_guard obtaining(entry.mutex);
  if (!entry.program.handle) {
    PLANREG_ASSIGN(entry.program, Obtain(step, key));
  }
  return &entry.program;
}

Result<LoadedProgram> ProgramStore::Obtain(const PlanStep& step, const Hash128& key) const {
  Status refusal;
  if (!step.binary.empty()) {
    auto handle = loader_.load(step, step.binary);
    if (handle.ok()) return LoadedProgram{*handle, std::string(step.binary)};
    refusal = handle.status();
    if (refusal.code() == StatusCode::kOutOfMemory) return refusal;
  }
  const std::string path = folder_ + "/" + ToHex(key) + ".bin";
  if (std::string stored = folder_.empty() ? "" : ReadBinary(path); !stored.empty()) {
    auto handle = loader_.load(step, stored);
    if (handle.ok()) return LoadedProgram{*handle, std::move(stored)};
  }
  Result<LoadedProgram> fresh = loader_.compile(step);
  if (!fresh.ok() && !refusal.ok()) {
    return At(fmt::format("the device refused the packed binary ({}), and its source did not "
                          "build; pack the registry again on this device",
                          refusal.message()),
              fresh.status());
  }
  if (fresh.ok() && !folder_.empty() && !fresh->binary.empty()) SaveBinary(path, fresh->binary);
  return fresh;
}

}  // namespace planreg::internal
