#pragma once

#include <fcntl.h>
#include <lmdb.h>

#include <memory>
#include <string_view>

#include "lib/base/error.h"

namespace planreg::internal {

struct LmdbCloser {
  void operator()(MDB_env* environment) const { mdb_env_close(environment); }
  void operator()(MDB_txn* transaction) const { mdb_txn_abort(transaction); }
};

template <typename T>
using LmdbHandle = std::unique_ptr<T, LmdbCloser>;

inline Status LmdbStatus(int code) {
  if (code == 0) return {};
  const bool is_damaged = code == MDB_INVALID || code == MDB_CORRUPTED ||
                          code == MDB_PAGE_NOTFOUND || code == MDB_VERSION_MISMATCH;
  return Error(is_damaged ? StatusCode::kDamaged : StatusCode::kIoError, "{}", mdb_strerror(code));
}

// One file, with no lock file beside it.
inline Result<LmdbHandle<MDB_env>> OpenLmdb(const std::string& path, size_t map_bytes,
                                            unsigned flags) {
  if (int major = 0, minor = 0; mdb_version(&major, &minor, nullptr) && major != 0) {
    return Error(StatusCode::kUnsupported,
                 "LMDB {}.{} is loaded, and only LMDB 0.9 reads and writes planreg's files", major,
                 minor);
  }
  MDB_env* raw = nullptr;
  PLANREG_TRY(LmdbStatus(mdb_env_create(&raw)));
  LmdbHandle<MDB_env> environment(raw);
  PLANREG_TRY(LmdbStatus(mdb_env_set_mapsize(raw, map_bytes)));
  PLANREG_TRY(LmdbStatus(
      mdb_env_open(raw, path.c_str(), flags | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS, 0666)));
  // LMDB would leave the file open in every program that this one starts.
  if (int fd = -1; mdb_env_get_fd(raw, &fd) == 0) fcntl(fd, F_SETFD, FD_CLOEXEC);
  return environment;
}

// A transaction on the main database.
struct LmdbTransaction {
  LmdbHandle<MDB_txn> handle;
  MDB_dbi database = 0;

  static Result<LmdbTransaction> Begin(MDB_env* environment, unsigned flags) {
    MDB_txn* raw = nullptr;
    PLANREG_TRY(LmdbStatus(mdb_txn_begin(environment, nullptr, flags, &raw)));
    LmdbTransaction transaction{LmdbHandle<MDB_txn>(raw)};
    PLANREG_TRY(LmdbStatus(mdb_dbi_open(raw, nullptr, 0, &transaction.database)));
    return transaction;
  }

  Status Put(std::string_view key, std::string_view value, unsigned flags) const {
    MDB_val raw_key{key.size(), const_cast<char*>(key.data())};
    MDB_val raw_value{value.size(), const_cast<char*>(value.data())};
    return LmdbStatus(mdb_put(handle.get(), database, &raw_key, &raw_value, flags));
  }

  Status Commit() { return LmdbStatus(mdb_txn_commit(handle.release())); }
};

inline std::string_view View(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

}  // namespace planreg::internal
