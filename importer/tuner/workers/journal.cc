#include "importer/tuner/workers/journal.h"

#include <fcntl.h>
#include <sys/file.h>

namespace planreg::importer {
namespace {

// Address space, not disk: room for about ten million outcomes.
constexpr size_t kJournalMapBytes = size_t{1} << 30;

}  // namespace

Result<Journal> Journal::Open(const std::string& path, bool start_afresh) {
  Journal journal;
  journal.path_ = path;
  journal.lock_ = internal::FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!journal.lock_.is_open()) return internal::SystemError("open", path);
  if (flock(journal.lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    return internal::Error(StatusCode::kBusy, "{} is in use by another build or eval", path);
  }
  if (start_afresh && ftruncate(journal.lock_.get(), 0) != 0)
    return internal::SystemError("empty", path);
  // Commits reach the kernel at once, which is enough to survive the process.
  auto environment = internal::OpenLmdb(path, kJournalMapBytes, MDB_NOSYNC);
  if (!environment.ok()) {
    return internal::Error(StatusCode::kIoError,
                           "{} is not a usable journal ({}); remove it to go on", path,
                           environment.status().message());
  }
  journal.environment_ = *std::move(environment);
  return journal;
}

std::optional<Outcome> Journal::Find(internal::Hash128 key) const {
  const auto transaction = internal::LmdbTransaction::Begin(environment_.get(), MDB_RDONLY);
  MDB_val raw_key{sizeof key, &key};
  MDB_val value{};
  if (!transaction.ok() ||
      mdb_get(transaction->handle.get(), transaction->database, &raw_key, &value) != 0) {
    return std::nullopt;
  }
  return DecodeOutcome(internal::View(value));
}

Status Journal::Record(internal::Hash128 key, const Outcome& outcome) {
  const auto commit = [&]() -> Status {
    PLANREG_ASSIGN(auto transaction, internal::LmdbTransaction::Begin(environment_.get(), 0));
    PLANREG_TRY(transaction.Put({reinterpret_cast<const char*>(&key), sizeof key},
                                EncodeOutcome(outcome), 0));
    return transaction.Commit();
  };
  return internal::At("cannot write " + path_ + " (is the disk full?)", commit());
}

}  // namespace planreg::importer
