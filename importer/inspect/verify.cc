#include "importer/inspect/verify.h"

#include <algorithm>

#include "importer/inspect/lock_file.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

struct DeviceVerifier {
  Layers layers;
  const Selector& selector;  // It offers the kernels of every API.
  const Selector* opencl;    // Null if that would offer the same.
  Query limits;
  Verdict& verdict;
  Plan plan = {};

  void Report(std::string_view place, std::string_view fault) const {
    verdict.faults.push_back(fmt::format("{}: {}: {}", selector.device().name, place, fault));
  }

  // Returns whether anything fits.
  bool CheckPlans(const Selector& asked, const Problem& problem) {
    bool fits = false;
    for (const bool model_only : {false, true}) {
      Candidate first;
      Query query = limits;
      query.model_only = model_only;
      if (!asked.Select(problem, {&first, 1}, query).ok()) continue;
      fits = true;
      ++verdict.plans;
      if (const Status status = asked.Resolve(problem, first, &plan); !status.ok()) {
        Report(problem.ToString(),
               fmt::format("{} has no plan: {}", first.kernel, status.message()));
        break;
      }
    }
    return fits;
  }

  void CheckPin(const PinView& pin) const {
    const Result<Problem> problem = Problem::Parse(pin.problem);
    if (!problem.ok() || (!pin.has_ranges && pin.key != internal::CanonicalBytes(*problem)))
      return Report(pin.problem, "its pin is malformed");
    const std::string obstacle = FindObstacle(selector, *problem, pin.kernel);
    if (obstacle.empty()) return;
    // The problem of a pin over ranges may lie outside them, and then need not fit.
    Candidate first;
    if (!pin.has_ranges || !FindIdentity(layers, selector.device().name, *problem, pin.kernel) ||
        selector.Select(*problem, {&first, 1}).ignored.pin) {
      Report(pin.problem, fmt::format("pinned kernel {} {}", pin.kernel, obstacle));
    }
  }

  // The lowest layer with kernels for the bucket speaks for all.
  void CheckOffers(const BucketView& bucket) const {
    Census census;
    const BucketView* lowest = nullptr;
    for (const RegistryView& layer : layers) {
      const BucketView* own = layer.FindBucket(bucket.device, bucket.requirements);
      if (!own || own->kernels.empty()) continue;
      census.Add(*own);
      lowest = own;
    }
    if (lowest != &bucket || census.In(schema::State::Active) > 0) return;
    Report(
        bucket.name,
        fmt::format(
            "it has nothing to offer: no kernel is active ({} rejected, {} never timed, {} pruned)",
            census.In(schema::State::Rejected), census.In(schema::State::Untimed),
            census.In(schema::State::Inactive)));
  }

  void CheckBucket(const BucketView& bucket) {
    CheckOffers(bucket);
    for (const auto& [key, sampled] : bucket.problems) {
      CheckPlans(selector, sampled.problem);
      if (opencl) CheckPlans(*opencl, sampled.problem);
    }
    for (const PinView& pin : bucket.pins) CheckPin(pin);
    for (const std::string& problem : bucket.stale_answers)
      Report(problem, "an exact result differs from the samples; refit rewrites it");
  }
};

}  // namespace

Result<Verdict> Verify(Layers layers, std::span<const DeviceInfo> devices,
                       std::span<const WorkloadEntry> workload, const Query& limits, Api api) {
  const bool has_cuda = std::ranges::any_of(layers, HasCudaFamily, &RegistryView::registry);
  const bool compiles = !PackOf(layers.back().registry);
  Verdict verdict;
  for (const DeviceInfo& device : devices) {
    PLANREG_ASSIGN(const Selector selector, SelectorOver(layers, device.name, Api::kCuda));
    PLANREG_ASSIGN(const Selector opencl, SelectorOver(layers, device.name, Api::kOpenCl));
    DeviceVerifier verifier{layers, selector, has_cuda ? &opencl : nullptr, limits, verdict};
    for (const RegistryView& layer : layers) {
      for (const BucketView& bucket : layer.buckets) {
        if (bucket.device == device.name) verifier.CheckBucket(bucket);
      }
    }
    if (workload.empty()) continue;
    PLANREG_ASSIGN(const Selector engine,
                   SelectorOver(layers, device.name, api, {compiles, compiles}));
    for (const WorkloadEntry& entry : workload) {
      if (verifier.CheckPlans(engine, entry.problem)) continue;
      verifier.Report(entry.text, "nothing fits: " + engine.Explain(entry.problem, limits).reason);
    }
  }
  return verdict;
}

}  // namespace planreg::importer
