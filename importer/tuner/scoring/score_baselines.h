// Simpler ways to rank a bucket's kernels, fitted to a registry's samples alone.
#pragma once

#include <optional>
#include <string_view>

#include "importer/inspect/registry_view.h"
#include "importer/writer/fit/onednn_formula.h"

namespace planreg::importer {

class Baselines {
 public:
  explicit Baselines(const DeviceInfo& device) : device_(internal::FactsOf(device)) {}

  // Keeps references into the bucket. A kernel that is known already stays as it is.
  void Learn(const BucketView& bucket);

  // The same for every problem, and lower for a kernel that was nearer the best on average.
  std::optional<double> FixedOrderCost(std::string_view kernel) const;
  // The fastest of the candidates on the nearest problem that any of them was timed on. Distance is
  // measured between the logarithms of the sizes.
  std::optional<std::string_view> WinnerOfNearest(const Problem& problem,
                                                  std::span<const Candidate> candidates) const;
  // Nothing for a kernel whose family has no tiled cost model.
  std::optional<double> OneDnnTimeNs(std::string_view kernel, const Problem& problem) const;

 private:
  struct Entry {
    const KernelView* kernel = nullptr;
    double mean_log_loss = 0;
    std::vector<uint16_t> roots;  // Steps and groups; empty without a formula.
    std::vector<uint16_t> slice;
    internal::OneDnnFormula formula;
  };

  struct TimedShape {
    const ProblemView* problem = nullptr;
    std::vector<double> position;  // It may lack the last axes, which are then 0.
  };

  std::vector<double> PositionOf(const Problem& problem) const;
  internal::OneDnnSample StepsAndWaves(const Entry& entry, const Problem& problem) const;
  void FitFormula(std::span<const std::pair<const Problem*, float>> times_ns, Entry* entry) const;

  internal::DeviceFacts device_;
  std::map<std::string_view, Entry> entries_;
  std::map<std::string, size_t, std::less<>> axes_;  // By the name of a size.
  std::vector<TimedShape> shapes_;
};

}  // namespace planreg::importer
