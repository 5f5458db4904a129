// A registry laid out for reading: what it holds by bucket, kernel and problem.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lib/store/snapshot.h"
#include "planreg/selector.h"

namespace planreg::importer {

struct KernelTime {
  std::string_view kernel;
  float time_ns = 0;
  float spread = 0;
  bool is_rejected = false;
  uint64_t programs = 0;  // 0 if unknown.
};

struct ProblemView {
  Problem problem;
  std::string text;
  bool is_exact = false;
  std::vector<KernelTime> times;  // Fastest first, with those of rejected kernels last.

  // The times of the kernels that can be offered.
  std::span<const KernelTime> ranking() const;
};

struct FailureView {
  const ProblemView* problem = nullptr;
  schema::FailureKind kind = {};
  std::string_view message;

  bool is_cut_short() const { return kind == schema::FailureKind::CutShort; }
};

struct KernelView {
  const internal::Family* family = nullptr;
  schema::DescriptorT descriptor;
  bool has_residual = false;  // These two are of the family's fit in this bucket.
  float family_error = -1;
  std::vector<const ProblemView*> timed_on;
  size_t wins = 0;  // On how many of them no other kernel was faster.
  std::vector<FailureView> failures;

  bool needs_cuda() const { return family->record.api == schema::Api::Cuda; }
};

struct PinView {
  std::string_view kernel;
  std::string_view problem;
  bool has_ranges = false;
  std::string_view key;  // The ranges' condition, or else the problem's canonical bytes.
};

// It points into itself, so it may be moved but not copied.
struct BucketView {
  BucketView() = default;
  BucketView(BucketView&&) = default;
  BucketView& operator=(BucketView&&) = default;

  std::string_view device;
  internal::Requirements requirements;
  std::string name;  // "conv forward 32-bit"
  std::map<std::string_view, KernelView> kernels;
  std::map<internal::Hash128, ProblemView> problems;  // Those with a time or a failure.
  std::vector<PinView> pins;                          // Exact ones first.
  // The problems whose stored answer is not what their times say.
  std::vector<std::string> stale_answers;
};

struct RegistryView {
  Registry registry;  // Holds the text that the views point to.
  std::vector<DeviceInfo> devices;
  std::vector<BucketView> buckets;

  // Each checks the samples, which Registry::Open does not.
  static Result<RegistryView> Of(const Registry& registry);
  static Result<RegistryView> Open(const std::string& path);

  // Each is null if there is none.
  const DeviceInfo* FindDevice(std::string_view name) const;
  const BucketView* FindBucket(std::string_view device, const internal::Requirements& of) const;
};

// Registries that lie over each other, the top one first.
using Layers = std::span<const RegistryView>;

Result<std::vector<RegistryView>> OpenLayers(std::span<const std::string> paths);
std::vector<DeviceInfo> DevicesOf(Layers layers);  // Sorted by name.
std::vector<Registry> RegistriesOf(Layers layers);
// With Api::kCuda it offers every kernel, since such a caller can launch those in OpenCL C too.
Result<Selector> SelectorOver(Layers layers, const std::string& device, Api api,
                              Compilers compilers = {});

const schema::Packing* PackOf(const Registry& registry);  // Null unless it is packed.
bool HasCudaFamily(const Registry& registry);

// Totals over kernels, or over whole buckets.
struct Census {
  size_t kernels = 0;
  std::array<size_t, 4> by_state = {};
  size_t wins = 0;
  size_t samples = 0;
  size_t failures = 0;
  size_t cut_short = 0;  // Runs that were only too slow to time, which are no failures.
  size_t problems = 0;   // Only buckets add to these three.
  size_t exact_problems = 0;
  size_t pins = 0;
  double error_sum = 0;
  double error_samples = 0;

  void Add(const KernelView& kernel);
  void Add(const BucketView& bucket);
  size_t In(schema::State state) const { return by_state[static_cast<size_t>(state)]; }
  // Over the samples of all the models; negative if none has one.
  double held_out_error() const { return error_samples > 0 ? error_sum / error_samples : -1; }
};

}  // namespace planreg::importer
