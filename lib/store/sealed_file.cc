#include "lib/store/sealed_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "lib/base/file.h"

namespace planreg::internal {
namespace {

// Growing a memory file past the process's file size limit would raise SIGXFSZ.
Result<FileDescriptor> CreateMemoryFile(size_t bytes) {
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    return Error(StatusCode::kIoError, "it exceeds the process's file size limit (ulimit -f)");
  }
  FileDescriptor file(memfd_create("planreg", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.is_open()) return SystemError("create", "a memory file");
  return file;
}

// Tells a foreign file from a damaged one before anything is copied.
Status CheckEnds(const FileDescriptor& file, size_t size) {
  Seal seal;
  if (size > sizeof seal && pread(file.get(), &seal, sizeof seal, size - sizeof seal) > 0 &&
      seal.magic == Seal().magic) {
    if (seal.length == size - sizeof seal) return {};
    return Error(StatusCode::kDamaged, "damaged registry: its length does not match its seal");
  }
  constexpr uint32_t kLmdbMagic = 0xBEEFC0DE;
  constexpr off_t kLmdbMagicOffset = 16;
  if (uint32_t magic = 0;
      pread(file.get(), &magic, sizeof magic, kLmdbMagicOffset) > 0 && magic == kLmdbMagic) {
    return Error(StatusCode::kDamaged,
                 "damaged registry: it has no seal, so it was cut short or is another LMDB file");
  }
  return Error(StatusCode::kNotARegistry, "not a planreg registry{}",
               size == 0 ? ": the file is empty" : "");
}

// Copies the file, and returns the checksum of the very bytes that it wrote.
Result<uint64_t> CopyAndFreeze(const FileDescriptor& file, size_t size,
                               const FileDescriptor& copy) {
  const size_t summed_size = size - sizeof(Seal::checksum);
  std::string buffer(1 << 17, 0);
  Status status;
  const auto copy_piece = [&](size_t offset, size_t end) {
    const size_t wanted = std::min(buffer.size(), end - offset);
    const ssize_t got = TEMP_FAILURE_RETRY(pread(file.get(), buffer.data(), wanted, offset));
    const std::string_view piece(buffer.data(), std::max<ssize_t>(got, 0));
    if (got < 0 || !WriteAll(copy.get(), piece)) {
      status = SystemError("copy", "the file");
    } else if (piece.size() < wanted) {
      status = Error(StatusCode::kDamaged, "the file shrank while it was being read");
    }
    return status.ok() ? piece : std::string_view();
  };
  size_t offset = 0;
  const Hash128 hash = HashPieces([&] {
    const std::string_view piece = copy_piece(offset, summed_size);
    offset += piece.size();
    return piece;
  });
  if (status.ok()) copy_piece(summed_size, size);
  PLANREG_TRY(status);
  // Linux is busy while it holds one of the pages, as it may at any time. The copy is then left
  // open to writes, but it has no name, and the only descriptor that can write is about to close.
  constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
  if (fcntl(copy.get(), F_ADD_SEALS, kSeals) != 0 && errno != EBUSY) {
    return SystemError("seal", "a memory file");
  }
  return hash.low;
}

Status CheckSeal(const FileDescriptor& copy, size_t size, uint64_t checksum) {
  Seal seal;
  if (pread(copy.get(), &seal, sizeof seal, size - sizeof seal) != sizeof seal)
    return SystemError("read", "a memory file");
  if (checksum != seal.checksum) {
    return Error(StatusCode::kDamaged, "damaged registry: its checksum does not match");
  }
  if (seal.format_version > kFormatVersion) {
    return Error(StatusCode::kNewerFormat, "format version {} is newer than this release's {}",
                 seal.format_version, kFormatVersion);
  }
  return {};
}

}  // namespace

Result<SealedFile> SealedFile::Open(const std::string& path) {
  // Without O_NONBLOCK, a FIFO would hang the open.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file.is_open() || fstat(file.get(), &status) != 0) return SystemError("open", path);
  if (!S_ISREG(status.st_mode)) {
    return Error(StatusCode::kNotARegistry, "{}: not a regular file", path);
  }
  SealedFile sealed;
  sealed.size_bytes_ = status.st_size;
  PLANREG_TRY(At(path, CheckEnds(file, sealed.size_bytes_)));
  PLANREG_ASSIGN(const FileDescriptor copy, At(path, CreateMemoryFile(sealed.size_bytes_)));
  PLANREG_ASSIGN(sealed.checksum_, At(path, CopyAndFreeze(file, sealed.size_bytes_, copy)));
  PLANREG_TRY(At(path, CheckSeal(copy, sealed.size_bytes_, sealed.checksum_)));
  // A map size of 1 maps only the pages in use, whatever size the writer had.
  PLANREG_ASSIGN(sealed.environment_, At(path, OpenLmdb(copy.path(), 1, MDB_RDONLY)));
  PLANREG_ASSIGN(sealed.transaction_,
                 At(path, LmdbTransaction::Begin(sealed.environment_.get(), MDB_RDONLY)));
  return sealed;
}

std::string_view SealedFile::Find(const RecordKey& key) const {
  MDB_val raw_key{key.size(), const_cast<uint8_t*>(key.data())};
  MDB_val value{};
  if (mdb_get(transaction_.handle.get(), transaction_.database, &raw_key, &value) != 0) return {};
  return View(value);
}

Result<std::string> SealRecords(const std::map<RecordKey, std::string>& records,
                                uint32_t format_version) {
  constexpr size_t kLargestPage = 32768;
  size_t map_bytes = 16 * kLargestPage;
  for (const auto& [key, value] : records) {
    map_bytes += (value.size() / kLargestPage + 2) * kLargestPage;
  }
  PLANREG_ASSIGN(const FileDescriptor file, CreateMemoryFile(map_bytes));
  {
    PLANREG_ASSIGN(const auto environment, OpenLmdb(file.path(), map_bytes, MDB_NOSYNC));
    PLANREG_ASSIGN(auto transaction, LmdbTransaction::Begin(environment.get(), 0));
    for (const auto& [key, value] : records) {
      // LMDB keeps values 8-aligned only if every key and value has a length of a multiple of 8.
      std::string padded = value;
      padded.resize((value.size() + 7) / 8 * 8);
      PLANREG_TRY(transaction.Put({reinterpret_cast<const char*>(key.data()), key.size()}, padded,
                                  MDB_APPEND));
    }
    PLANREG_TRY(transaction.Commit());
  }
  PLANREG_ASSIGN(std::string bytes, ReadWholeFile(file.path(), map_bytes));
  Seal seal{.format_version = format_version, .length = bytes.size()};
  bytes.append(reinterpret_cast<const char*>(&seal), offsetof(Seal, checksum));
  seal.checksum = HashBytes(bytes).low;
  return bytes.append(reinterpret_cast<const char*>(&seal.checksum), sizeof seal.checksum);
}

}  // namespace planreg::internal
