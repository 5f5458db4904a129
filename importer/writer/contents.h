// A registry while it is being written. Sorted maps make the result independent of call order.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "lib/store/snapshot.h"
#include "planreg/writer.h"

namespace planreg::internal {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

struct DraftProblem {
  Problem problem;
  std::string text;
  bool is_exact = false;
};

struct DraftSample {
  float time_ns = 0;
  float spread = 0;

  friend auto operator<=>(const DraftSample&, const DraftSample&) = default;
};

struct DraftKernel {
  std::string family_id;
  schema::DescriptorT descriptor;
  std::map<Hash128, DraftSample> samples;  // By problem, like the next.
  std::map<Hash128, std::pair<schema::FailureKind, std::string>> failures;
  // For an external kernel: by ServedTraits, the first in sort order of the problems as given.
  ByName<DraftProblem> timed_like;

  void AddTimedLike(const DraftProblem& problem);
};

struct DraftGroup {
  std::shared_ptr<const Family> family;
  std::shared_ptr<const schema::ResidualT> residual;
  uint32_t residual_kernels = 0;
  float held_out_error = -1;
};

struct DraftPin {
  std::string kernel;
  std::string problem;
};

struct DraftBucket {
  schema::BucketNameT name;
  bool is_pruned = false;
  bool needs_fit = false;
  ByName<DraftGroup> groups;  // By family id.
  ByName<DraftKernel> kernels;
  std::map<Hash128, DraftProblem> problems;
  ByName<DraftPin> exact_pins;  // By canonical bytes.
  ByName<DraftPin> range_pins;  // By condition.

  const Family& FamilyOf(const DraftKernel& kernel) const {
    return *groups.find(kernel.family_id)->second.family;
  }
  // Of equivalent spellings, the first in sort order is kept.
  Hash128 AddProblem(DraftProblem problem);
};

// Device, signature, direction and element sizes.
using BucketId = std::tuple<std::string, std::string, uint8_t, uint8_t, uint8_t>;

BucketId BucketIdOf(std::string_view device, const Requirements& requirements);

struct DeclaredKernel {
  ExternalKernel kernel;
  std::set<std::string> placed_in;  // The buckets whose entry is up to date.
};

struct Contents {
  ByName<DeviceInfo> devices;
  std::map<BucketId, DraftBucket> buckets;

  // Declared in this run. They reach the file only through a bucket.
  ByName<std::shared_ptr<const Family>> families;
  ByName<ByName<DeclaredKernel>> external_kernels;  // By device.
  ByName<std::shared_ptr<const Family>> external_families;
};

// Keeps the list sorted. An extension that failed once has failed.
void RecordExtension(const schema::ExtensionT& extension, schema::DescriptorT* descriptor);

// The condition under which a kernel that was timed on this problem is known to work: the same
// traits, in any math mode that allows what this problem's does.
std::string ServedTraits(const Problem& problem);

// Where the device has an entry already, the two are joined.
Status JoinDevice(const DeviceInfo& device, Contents* contents);

// Gives a bucket's kernels of the same name and revision the new family record, and drops those of
// other revisions.
void AdoptFamily(const std::shared_ptr<const Family>& family, DraftBucket* bucket);

Result<Contents> MergeContents(const Contents& first, const Contents& second);

Result<schema::DocumentT> Encode(const Contents& contents);
Result<Contents> Decode(const Snapshot& snapshot);

void FitContents(const FitOptions& options, Contents* contents);

}  // namespace planreg::internal
