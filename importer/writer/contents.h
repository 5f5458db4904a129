// A registry while it is being written. Sorted maps make the result independent of call order.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "lib/store/snapshot.h"
#include "planreg/writer.h"

namespace planreg::internal {

class BucketProgram;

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
  int64_t programs = 0;

  friend auto operator<=>(const DraftSample&, const DraftSample&) = default;
};

// Of two timings of one kernel on one problem: the lower, with the programs that either knows.
DraftSample JoinSamples(const DraftSample& a, const DraftSample& b);

// Whether such a failure keeps its kernel from every problem.
inline bool Rejects(schema::FailureKind kind) { return kind < schema::FailureKind::CutShort; }

using DraftFailure = std::pair<schema::FailureKind, std::string>;  // With its message.

// The graver of two failures of one kernel on one problem.
DraftFailure JoinFailures(const DraftFailure& a, const DraftFailure& b);

struct DraftKernel {
  std::string family_id;
  schema::DescriptorT descriptor;
  std::map<Hash128, DraftSample> samples;  // By problem, like the next.
  std::map<Hash128, DraftFailure> failures;
  // For an external kernel: by ServedTraits, the first in sort order of the problems as given.
  ByName<DraftProblem> timed_like;

  void AddTimedLike(const DraftProblem& problem);
  bool CannotRun(Hash128 problem) const;
};

struct DraftGroup {
  std::shared_ptr<const Family> family;
  std::shared_ptr<const schema::ResidualT> residual;
  uint32_t residual_kernels = 0;
  float held_out_error = -1;
  float ranking_error = -1;
};

struct DraftPin {
  std::string kernel;
  std::string problem;

  friend bool operator==(const DraftPin&, const DraftPin&) = default;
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
  bool keeps_fewest = false;
  uint32_t max_kernels = 0;
  float pick_share = -1;
  float worst_pick_share = -1;
  // The expressions of the kernels and pins added in this run, and the size up to which they are
  // known to keep the bucket within its limits.
  std::shared_ptr<BucketProgram> added_expressions;
  size_t safe_expression_count = 0;

  auto pruning() const { return std::tuple(is_pruned, keeps_fewest, max_kernels); }
  void CopyPruning(const DraftBucket& from) {
    std::tie(is_pruned, keeps_fewest, max_kernels) = from.pruning();
  }

  const Family& FamilyOf(const DraftKernel& kernel) const {
    return *groups.find(kernel.family_id)->second.family;
  }
  // Of equivalent spellings, the first in sort order is kept.
  Hash128 AddProblem(DraftProblem problem);
  // Forgets the groups and problems that no kernel refers to.
  void DropUnused();
};

// Device, signature, direction and element sizes.
using BucketId = std::tuple<std::string, std::string, uint8_t, uint8_t, uint8_t>;

BucketId BucketIdOf(std::string_view device, const Requirements& requirements);

struct DeclaredKernel {
  schema::DescriptorT descriptor;
  std::vector<std::string> number_names;  // Of the descriptor's `parameters`.
  StatedCost stated_cost;
  std::set<std::string> placed_in;  // The buckets whose entry is up to date.
};

// The file that a writer started from, as it last read or published it.
struct Origin {
  std::string path;                  // With links followed. Empty if it started from nothing.
  std::optional<Registry> registry;  // Nothing if the file was missing.
};

struct Contents {
  ByName<DeviceInfo> devices;
  std::map<BucketId, DraftBucket> buckets;
  std::map<std::pair<std::string, std::string>, std::string> notes;  // By device and operation.
  Origin origin;

  // Declared in this run. They reach the file only through a bucket.
  ByName<std::shared_ptr<const Family>> families;
  ByName<ByName<DeclaredKernel>> external_kernels;  // By device.
  ByName<std::shared_ptr<const Family>> external_families;

  Status CheckHasDevice(std::string_view name) const;
};

// Keeps the list sorted. An extension that failed once has failed.
void RecordExtension(const schema::ExtensionT& extension, schema::DescriptorT* descriptor);

// The condition under which a kernel that was timed on this problem is known to work: the same
// traits, in any math mode that allows what this problem's does.
std::string ServedTraits(const Problem& problem);

// Where the device has an entry already, the two are joined.
Status JoinDevice(const DeviceInfo& device, Contents* contents);

// Whether timings of one hold for the other.
bool IsSameCode(const Family& a, const Family& b);

// Gives a bucket's kernels of the same name and revision the new family record, and drops those of
// other revisions.
void AdoptFamily(const std::shared_ptr<const Family>& family, DraftBucket* bucket);

// These fail if the bucket is, or would be, past one of its limits. The first gives the number of
// distinct operations on the problem that a lookup computes.
Result<size_t> CountOperations(const DraftBucket& bucket);
Status CheckRoomForKernel(const std::shared_ptr<const Family>& family,
                          const schema::DescriptorT& descriptor, DraftBucket* bucket);
Status CheckRoomForPin(const std::string& condition, DraftBucket* bucket);

// Sets each kernel's regions from the bucket's timings and failures.
void FindRegions(const DeviceFacts& device, DraftBucket* bucket);

Result<std::unique_ptr<schema::BucketT>> EncodeBucket(const DraftBucket& draft);
Result<schema::DocumentT> Encode(const Contents& contents);
Result<Contents> Decode(const Snapshot& snapshot);

void FitContents(const FitOptions& options, Contents* contents);

}  // namespace planreg::internal
