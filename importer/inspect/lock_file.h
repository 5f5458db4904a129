// A lock file records picks, so that they can be replayed or checked after the models have changed.
// It is text, with one JSON object a line.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "importer/inspect/registry_view.h"
#include "importer/readers/workload.h"
#include "planreg/writer.h"

namespace planreg::importer {

// All that decides what runs under a kernel's name.
struct KernelIdentity {
  std::string revision;
  std::map<std::string, OwnedParameterValue> parameters;
  std::string payload_hash;  // Empty without a payload.

  // The case of names does not matter, and numbers match by value, so the lock files that have
  // only lower-case numbers still hold.
  bool operator==(const KernelIdentity& other) const;
};

KernelIdentity IdentityOf(const KernelView& kernel);

// Of the uppermost layer that has the kernel.
std::optional<KernelIdentity> FindIdentity(Layers layers, std::string_view device,
                                           const Problem& like, std::string_view kernel);

struct LockedPick {
  std::string device;
  Problem problem;
  std::string kernel;
  KernelIdentity identity;
};

// Lines are sorted, and repeats left out.
Status WriteLockFile(const std::string& path, std::span<const LockedPick> picks);
Result<std::vector<LockedPick>> ParseLockFile(std::string_view text, std::string_view path);

// What to pin or lock, and why some of it cannot be.
struct PickRequest {
  std::vector<LockedPick> picks;
  std::vector<std::string> faults;
};

// For each problem the query's kernel or, if it names none, the first pick for a caller with `api`.
Result<PickRequest> ChoosePicks(const RegistryView& registry, const std::string& device,
                                std::span<const WorkloadEntry> entries, const Query& query,
                                Api api);

// Leaves one pick for each pin. Over ranges, all problems with the same traits share a pin.
Status DropRepeatedPicks(bool has_ranges, std::vector<LockedPick>* picks);

// Why the kernel cannot serve the problem, in words that follow its name; empty if it can.
std::string FindObstacle(const Selector& selector, const Problem& problem, std::string_view kernel,
                         Query query = {});

// A message for each pick whose kernel is gone, has changed or no longer fits. With
// `first_for`, also for each that this query would not give first.
Result<std::vector<std::string>> CheckLock(Layers layers, std::span<const LockedPick> picks,
                                           const std::optional<Query>& first_for, Api api);

}  // namespace planreg::importer
