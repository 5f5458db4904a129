#pragma once

#include <string>

#include "lib/store/snapshot.h"

namespace planreg::internal {

// Every record of the registry. Publishing the result gives the same bytes again.
schema::DocumentT ReadDocument(const Snapshot& snapshot);

// The file's bytes. Nothing is validated beyond what finding the keys takes.
Result<std::string> SealDocument(const schema::DocumentT& document);

struct CheckedRegistry {
  std::string bytes;
  Registry registry;
};

// Fails if the file would fail to open or to serve one of its devices.
Result<CheckedRegistry> SealAndCheck(const schema::DocumentT& document);

// Replaces the file, if the new one passes that check. The caller holds the file's RewriteLock.
Status PublishDocument(const schema::DocumentT& document, const std::string& path);

}  // namespace planreg::internal
