#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "importer/tuner/manifests/space.h"
#include "importer/tuner/search/budget.h"
#include "importer/tuner/search/targets.h"
#include "importer/tuner/workers/worker_pool.h"
#include "planreg/writer.h"

namespace planreg::importer {

struct BuildOptions {
  std::string output;
  WorkerOptions workers;
  std::vector<WeightedProblem> problems;
  std::vector<FamilyDefinition> families;
  // If there are any, only these and the fallbacks are tried.
  std::vector<PartialDescriptor> kernels;
  // How many descriptors beyond the presets to try in each family, guided by the best so far.
  std::optional<int> explore;
  bool specialize = false;  // Try each workload problem's best kernel with its sizes compiled in.
  bool retune = false;      // Measure the workload's problems again.
  bool calibration_only = false;  // Kernels with analytic models are checked, and not timed.
  bool start_afresh = false;      // Discard the journal, and what the output has for the device.
  // Tune only the programs whose number leaves this remainder.
  size_t shard = 0;
  size_t shard_count = 1;
  uint64_t seed = 1;
  size_t library_training_problems =
      96;  // For each set of traits, where a library has the kernels.
  double budget_seconds = std::numeric_limits<double>::infinity();
  Clock::time_point start = Clock::now();
  WaitNotice on_wait;
  std::function<void(const Progress&)> on_progress;
  std::function<void(const std::string&)> on_warning;
};

struct BuildReport {
  size_t samples_measured = 0;
  size_t samples_reused = 0;
  size_t exact_problems = 0;  // Of the workload's, those with measured results.
  size_t workload_problems = 0;
  bool ran_out_of_time = false;
  std::map<Failure, size_t> rejections;  // Numbers of kernels.
  // Those that were asked for, and of which no kernel works. The registry is written all the same.
  std::vector<std::string> failed_families;
};

// Adds to the registry at options.output, or creates it. Measurements are kept in a journal beside
// it, from which the same call resumes.
Result<BuildReport> BuildRegistry(const BuildOptions& options);

struct BuildEstimate {
  WorkCount work;
  size_t samples_known = 0;
  double seconds = 0;  // With no budget.
};

// Runs no kernel, and changes no file.
Result<BuildEstimate> EstimateBuild(const BuildOptions& options);

inline std::string JournalPathOf(const std::string& registry) { return registry + ".journal"; }

}  // namespace planreg::importer
