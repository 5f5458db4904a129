// What becomes of a kernel's name that several layers have.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/store/snapshot.h"

namespace planreg::internal {

// A bucket of one registry, and how it bears on the device that is being chosen for.
struct BucketSource {
  const StoredBucket* bucket = nullptr;
  DeviceFacts facts = {};
  bool uses_pins = true;
  bool uses_measured = true;
};

// A kernel as one layer has it.
struct KernelEntry {
  size_t layer = 0;
  const Family* family = nullptr;
  const schema::Descriptor* descriptor = nullptr;

  // The nodes, in its bucket's program, of the reqs that keep it from where it failed a check.
  std::vector<uint16_t> FailureReqs() const;
};

// The uppermost entry that was tried says what a name means. Lower entries of the same definition
// are its twins, and of them all the one whose model has the most samples is visible.
class Shadowing {
 public:
  explicit Shadowing(std::span<const BucketSource> layers);

  bool IsVisible(const schema::Descriptor* descriptor) const;
  // The kernel's own regions, and those in which it failed in any layer that defines it alike.
  std::vector<const schema::Region*> RegionsOf(const KernelEntry& visible) const;
  // Uppermost first, with the visible one among them. Empty if it stands alone.
  std::span<const KernelEntry> TwinsOf(std::string_view name) const;

 private:
  std::unordered_map<std::string_view, std::vector<KernelEntry>> entries_;
  std::unordered_multimap<std::string_view, KernelEntry> with_regions_;
};

}  // namespace planreg::internal
