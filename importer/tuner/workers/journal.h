#pragma once

#include <optional>
#include <string>

#include "importer/tuner/workers/job.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/store/lmdb.h"

namespace planreg::importer {

// The outcomes of a build in progress, in an ordinary LMDB file. Each is committed as it arrives,
// so a killed build loses only the one in flight.
class Journal {
 public:
  // Fails with kBusy while another process has it open.
  static Result<Journal> Open(const std::string& path, bool start_afresh);

  std::optional<Outcome> Find(internal::Hash128 key) const;
  Status Record(internal::Hash128 key, const Outcome& outcome);

 private:
  std::string path_;
  internal::FileDescriptor lock_;
  internal::LmdbHandle<MDB_env> environment_;
};

}  // namespace planreg::importer
