// Two writers that started from one file each keep only what they changed. The two are then merged.
#include <algorithm>

#include "importer/writer/merge/merge.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

namespace planreg::internal {
namespace {

// Takes an entry out of the side that left it as it was, so that the other side's change or removal
// holds. `descend` gets the entries that both changed.
template <typename Map, typename IsUntouched, typename Descend>
void DropUntouched(const Map& base, Map* ours, Map* theirs, const IsUntouched& is_untouched,
                   const Descend& descend) {
  for (const auto& [key, old] : base) {
    const auto our = ours->find(key);
    const auto their = theirs->find(key);
    if (their != theirs->end() && is_untouched(old, their->second, false)) {
      theirs->erase(their);
    } else if (our != ours->end() && is_untouched(old, our->second, true)) {
      ours->erase(our);
    } else if (our != ours->end() && their != theirs->end()) {
      descend(old, &our->second, &their->second);
    }
  }
}

template <typename Map>
void DropUntouched(const Map& base, Map* ours, Map* theirs) {
  DropUntouched(
      base, ours, theirs, [](const auto& old, const auto& now, bool) { return old == now; },
      [](const auto&, auto*, auto*) {});
}

bool IsKernelUntouched(const DraftBucket& base, const DraftKernel& old, const DraftBucket& bucket,
                       const DraftKernel& now) {
  const schema::DescriptorT& a = old.descriptor;
  const schema::DescriptorT& b = now.descriptor;
  const auto are_same_checks = [](const auto& x, const auto& y) {
    return std::tie(x->name, x->condition, x->works) == std::tie(y->name, y->condition, y->works);
  };
  return HaveSameDefinition(base, old, bucket, now) && old.samples == now.samples &&
         old.failures == now.failures && a.state == b.state &&
         std::equal(a.extensions.begin(), a.extensions.end(), b.extensions.begin(),
                    b.extensions.end(), are_same_checks);
}

bool IsBucketUntouched(const DraftBucket& old, const DraftBucket& now, bool /*is_ours*/) {
  const auto is_same = [&](const auto& a, const auto& b) {
    const schema::ModelT* before = a.second.descriptor.model.get();
    const schema::ModelT* after = b.second.descriptor.model.get();
    return a.first == b.first && IsKernelUntouched(old, a.second, now, b.second) &&
           (before && after ? before->coefficients == after->coefficients : before == after);
  };
  return old.exact_pins == now.exact_pins && old.range_pins == now.range_pins &&
         old.pruning() == now.pruning() &&
         std::equal(old.kernels.begin(), old.kernels.end(), now.kernels.begin(), now.kernels.end(),
                    is_same);
}

void KeepChangesToBucket(const DraftBucket& base, DraftBucket* ours, DraftBucket* theirs) {
  DropUntouched(base.exact_pins, &ours->exact_pins, &theirs->exact_pins);
  DropUntouched(base.range_pins, &ours->range_pins, &theirs->range_pins);
  DropUntouched(
      base.kernels, &ours->kernels, &theirs->kernels,
      [&](const DraftKernel& old, const DraftKernel& now, bool is_ours) {
        return IsKernelUntouched(base, old, is_ours ? *ours : *theirs, now);
      },
      [](const DraftKernel& old, DraftKernel* our, DraftKernel* their) {
        DropUntouched(old.samples, &our->samples, &their->samples);
        DropUntouched(old.failures, &our->failures, &their->failures);
      });
  if (ours->pruning() == base.pruning()) {
    ours->CopyPruning(*theirs);
  } else {
    theirs->CopyPruning(*ours);
  }
  ours->DropUnused();
  theirs->DropUnused();
}

void KeepChanges(const Contents& base, Contents* ours, Contents* theirs) {
  DropUntouched(base.notes, &ours->notes, &theirs->notes);
  DropUntouched(base.buckets, &ours->buckets, &theirs->buckets, IsBucketUntouched,
                KeepChangesToBucket);
  DropUntouched(
      base.devices, &ours->devices, &theirs->devices,
      [&](const DeviceInfo& old, const DeviceInfo& now, bool is_ours) {
        const auto& buckets = (is_ours ? ours : theirs)->buckets;
        return old == now && std::none_of(buckets.begin(), buckets.end(), [&](const auto& entry) {
                 return entry.second.name.device == now.name;
               });
      },
      [](const DeviceInfo&, DeviceInfo*, DeviceInfo*) {});
}

}  // namespace

Status TakeInConcurrentChanges(const std::string& path, Contents* contents) {
  if (contents->origin.path != FollowLinks(path)) return {};
  const Result<Registry> current = Registry::Open(path);
  // A missing or damaged file has no changes to lose.
  if (current.status().code() == StatusCode::kNewerFormat) return current.status();
  if (!current.ok()) return {};
  Contents base;
  if (const std::optional<Registry>& read = contents->origin.registry) {
    if (RegistryAccess::Of(*read).checksum() == RegistryAccess::Of(*current).checksum()) return {};
    PLANREG_ASSIGN(base, Decode(RegistryAccess::Of(*read)));
  }
  PLANREG_ASSIGN(Contents theirs, At(path, Decode(RegistryAccess::Of(*current))));
  Contents ours = *contents;
  KeepChanges(base, &ours, &theirs);
  Result<Contents> merged = MergeContents(std::move(ours), theirs);
  if (!merged.ok()) {
    return Error(StatusCode::kBusy, "another writer has changed {} since it was read: {}", path,
                 merged.status().message());
  }
  *contents = *std::move(merged);
  contents->origin.registry = *current;
  return {};
}

}  // namespace planreg::internal
