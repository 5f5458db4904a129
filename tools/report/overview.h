// The figures behind `regtool report`, for one device. docs/reference/report.md defines them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "importer/inspect/registry_view.h"
#include "importer/readers/workload.h"
#include "importer/tuner/scoring/score.h"

namespace planreg::importer {

struct JudgedPrediction {
  const Problem* problem = nullptr;
  std::string_view kernel;
  double measured_ns = 0;
  double predicted_ns = 0;

  double error() const { return predicted_ns / measured_ns - 1; }
};

// A problem with one kernel's time on it.
struct TimedProblem {
  const Problem* problem = nullptr;
  std::string kernel;
  double time_ns = 0;
  Source source = Source::kMeasured;
  double runner_up_ns = 0;  // 0 if no other kernel has a time.
  std::string_view name;    // These are a workload's.
  int64_t count = 1;
  std::string fallback_cause = {};  // Empty unless a sizeable problem gets a fallback.

  double total_ns() const { return time_ns * static_cast<double>(count); }
};

struct UnansweredLayer {
  const WorkloadEntry* entry = nullptr;
  int64_t count = 1;
  std::string reason;  // Only the first few have one.
};

struct BucketOverview {
  const BucketView* stored = nullptr;
  std::vector<TrueTimes> samples;             // Without those of rejected kernels.
  std::vector<TimedProblem> fastest;          // For each of the samples.
  std::vector<JudgedPrediction> predictions;  // For the true times.
  std::vector<TimedProblem> layers;           // The workload's distinct problems, with their picks.
};

// It points into itself and into its inputs, so it may be moved but not copied.
struct Overview {
  Overview() = default;
  Overview(Overview&&) = default;

  const DeviceInfo* device = nullptr;
  std::vector<BucketOverview> buckets;  // Those with most samples first.
  // Those that neither the workload nor the true times use. They count in no figure.
  std::vector<BucketOverview> unused;
  std::vector<UnansweredLayer> unanswered;
  // The models' picks, on the problems that have true times for two kernels or more.
  Scorecard scorecard;
  size_t judged_problems = 0;  // Those with a prediction,
  size_t seen_problems = 0;    // and of these, those that the registry has samples of.
};

struct OverviewInputs {
  const RegistryView& view;
  std::span<const WorkloadEntry> workload;
  std::span<const TrueTimes> truths;  // If empty, the registry's own samples are the true times.
  Query limits;                       // For the workload's picks.
  Api api = Api::kOpenCl;  // Kernels that it cannot launch count in no pick, time or ceiling.
};

inline constexpr size_t kExplainedLayers = 10;

Result<Overview> MakeOverview(const OverviewInputs& inputs, const DeviceInfo& device);

struct ErrorSummary {
  double mean = 0;  // These are of |predicted / measured - 1|.
  double median = 0;
  double ninetieth_percentile = 0;
};

std::optional<ErrorSummary> SummariseErrors(std::span<const JudgedPrediction> predictions);

}  // namespace planreg::importer
