// A lock file records picks, so that they can be replayed or checked after the models have changed.
// It is text, with one JSON object a line.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "planreg/selector.h"
#include "tools/regtool/arguments/registry_files.h"

namespace planreg::regtool {

// All that decides what runs under a kernel's name.
struct KernelIdentity {
  std::string revision;
  std::map<std::string, double> parameters;
  std::string payload_hash;  // Empty without a payload.

  friend bool operator==(const KernelIdentity&, const KernelIdentity&) = default;
};

KernelIdentity IdentityOf(const internal::DraftBucket& bucket, const internal::DraftKernel& kernel);

// Of the uppermost layer that has the kernel.
std::optional<KernelIdentity> FindIdentity(std::span<const LoadedRegistry> layers,
                                           std::string_view device, const Problem& like,
                                           std::string_view kernel);

struct LockedPick {
  std::string device;
  Problem problem;
  std::string kernel;
  KernelIdentity identity;
};

// Lines are sorted, and repeats left out.
Status WriteLockFile(const std::string& path, std::span<const LockedPick> picks);
Result<std::vector<LockedPick>> ReadLockFile(const std::string& path);

// Why the kernel cannot serve the problem, in words that follow its name; empty if it can.
std::string FindObstacle(const Selector& selector, const Problem& problem, std::string_view kernel,
                         Query query = {});

// A message for each pick whose kernel is gone, has changed or no longer fits. With
// `first_for`, also for each that this query would not give first.
Result<std::vector<std::string>> CheckLock(std::span<const LoadedRegistry> layers,
                                           std::span<const LockedPick> picks,
                                           const std::optional<Query>& first_for);

Result<Selector> SelectorOver(std::span<const LoadedRegistry> layers, const std::string& device);

}  // namespace planreg::regtool
