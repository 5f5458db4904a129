#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "planreg/device.h"
#include "planreg/plan.h"
#include "planreg/problem.h"
#include "planreg/query.h"
#include "planreg/registry.h"

namespace planreg {

// What to do when the device's driver is not the one that the timings were taken with.
enum class StalePolicy : uint8_t {
  kKeep = 0,        // Answer as usual.
  kModelsOnly = 1,  // Pass over measured results.
  kRefuse = 2,      // Fail with kStale.
};

struct SelectorOptions {
  // The device to choose for. An empty name takes the registry's only one. Fields left empty or 0
  // are taken from the registry.
  DeviceInfo device = {};
  // If the device has no entry, use the models of the most similar one that has.
  bool allow_nearest_device = false;
  StalePolicy stale_policy = StalePolicy::kKeep;
  // A plan costs the larger of its device time and its launches' host time. Turn this off if
  // launches are recorded and replayed.
  bool price_launches = true;
  // All the memory that remembering answers may take, however many problems are asked about.
  size_t cache_bytes = size_t{8} << 20;
  // How many distinct problems MissLog keeps; each takes about a kilobyte.
  size_t miss_log_capacity = 0;
  // If any are named, only these are prepared and answered for, which makes Create quicker.
  std::vector<std::string> operations = {};
  // How the caller launches plans. Families in CUDA C++ are offered only with kCuda.
  Api api = Api::kOpenCl;
  // Without a language's compiler, only plans whose programs are all packed are offered in it.
  Compilers compilers = {};
};

// Ranks a registry's kernels for one device. Every method may be called from any number of threads
// at once. It keeps its registries alive.
class Selector {
 public:
  static Result<Selector> Create(const Registry& registry, const SelectorOptions& options = {});
  // Earlier registries lie over later ones: their pins and measured results come first, and their
  // kernels hide others of the same name. A kernel that several have is ranked by the model that
  // has the most samples.
  static Result<Selector> Create(std::span<const Registry> layers,
                                 const SelectorOptions& options = {});

  ~Selector();
  Selector(Selector&&) noexcept;
  Selector& operator=(Selector&&) noexcept;

  // Writes the best candidates, as many as fit. A shorter list is a prefix of a longer one, and the
  // same files and query always give the same list. Allocates nothing and takes no lock.
  Selection Select(const Problem& problem, std::span<Candidate> candidates,
                   const Query& query = {}) const noexcept;

  // The parameters and the payload of a candidate that Select gave for this problem; for any other,
  // none. Allocates nothing and takes no lock.
  Configuration ConfigurationOf(const Problem& problem, const Candidate& candidate) const noexcept;

  // Fills `plan` for a candidate that Select gave for this problem.
  Status Resolve(const Problem& problem, const Candidate& candidate, Plan* plan) const;

  // For each kernel, why it does not fit or what it costs. Meant for people, and not fast.
  Explanation Explain(const Problem& problem, const Query& query = {}) const;

  // Writes the kernels that are worth timing on the problem, most promising first, as many as fit.
  // None of them has an exact timing on it yet. Pins and Query::kernel play no part. It allocates.
  Advice Advise(const Problem& problem, std::span<Candidate> worth_timing,
                const Query& query = {}) const;

  // The problems that were modelled or unanswered, with their counts, as a workload file.
  std::string MissLog() const;

  // The entry that answers come from.
  const DeviceInfo& device() const;
  // Whether that entry only stands in for the device that was asked for.
  bool is_nearest_device() const;
  // Names the old and the new driver if they differ; otherwise empty.
  const std::string& staleness() const;

 private:
  struct State;
  explicit Selector(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace planreg
