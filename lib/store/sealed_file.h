#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lib/store/format.h"
#include "lib/store/lmdb.h"

namespace planreg::internal {

// A private, immutable copy of a sealed LMDB file. LMDB has no checksums and trusts its pages, so
// it is shown only bytes that matched the seal and can no longer change.
class SealedFile {
 public:
  static Result<SealedFile> Open(const std::string& path);

  // Empty if there is no such record. It lives as long as this object.
  std::string_view Find(const RecordKey& key) const;
  size_t size_bytes() const { return size_bytes_; }
  uint64_t checksum() const { return checksum_; }

 private:
  LmdbHandle<MDB_env> environment_;
  LmdbTransaction transaction_;
  size_t size_bytes_ = 0;
  uint64_t checksum_ = 0;
};

// The bytes of a file with these records. Equal records give equal bytes.
Result<std::string> SealRecords(const std::map<RecordKey, std::string>& records,
                                uint32_t format_version = kFormatVersion);

}  // namespace planreg::internal
