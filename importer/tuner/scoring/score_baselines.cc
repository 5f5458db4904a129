#include "importer/tuner/scoring/score_baselines.h"

#include <algorithm>
#include <cmath>

namespace planreg::importer {

void Baselines::Learn(const BucketView& bucket) {
  std::map<std::string_view, std::vector<std::pair<const Problem*, float>>> times_ns;
  std::map<std::string_view, double> log_losses;
  for (const auto& [key, problem] : bucket.problems) {
    const auto best = std::ranges::min_element(problem.times, {}, &KernelTime::time_ns);
    for (const KernelTime& time : problem.times) {
      times_ns[time.kernel].emplace_back(&problem.problem, time.time_ns);
      log_losses[time.kernel] += std::log(double{time.time_ns} / best->time_ns);
    }
  }
  for (const auto& [name, times] : times_ns) {
    const auto [entry, is_new] = entries_.emplace(
        name,
        Entry{&bucket.kernels.at(name), log_losses[name] / static_cast<double>(times.size())});
    if (is_new) FitFormula(times, &entry->second);
  }
}

void Baselines::FitFormula(std::span<const std::pair<const Problem*, float>> times_ns,
                           Entry* entry) const {
  const internal::Family& family = *entry->kernel->family;
  const schema::ExpressionT* steps = family.FindValue("steps");
  const schema::ExpressionT* groups = family.FindValue("groups");
  if (!steps || !groups || !entry->kernel->descriptor.model) return;
  entry->roots = {steps->node, groups->node};
  entry->slice = family.program.Slice(entry->roots);
  std::vector<internal::OneDnnSample> samples;
  for (const auto& [problem, time_ns] : times_ns) {
    internal::OneDnnSample point = StepsAndWaves(*entry, *problem);
    point.time_ns = time_ns;
    if (std::isfinite(point.steps * point.waves)) samples.push_back(point);
  }
  entry->formula = internal::FitOneDnnFormula(samples);
}

// oneDNN knows a kernel's occupancy. The fitted `resident` stands in for it.
internal::OneDnnSample Baselines::StepsAndWaves(const Entry& entry, const Problem& problem) const {
  const std::vector<float>& coefficients = entry.kernel->descriptor.model->coefficients;
  std::vector<double> values(entry.kernel->family->program.size());
  entry.kernel->family->program.Evaluate(
      entry.slice, {&problem, &device_, entry.kernel->descriptor.parameters, coefficients},
      values.data());
  const double units = device_[*internal::FindDeviceFact("compute_units")];
  return {.steps = std::max(values[entry.roots[0]], 1.0),
          .waves = values[entry.roots[1]] / (units * coefficients[0])};
}

std::optional<double> Baselines::FixedOrderCost(std::string_view kernel) const {
  const auto entry = entries_.find(kernel);
  if (entry == entries_.end()) return std::nullopt;
  return entry->second.mean_log_loss;
}

std::optional<double> Baselines::OneDnnTimeNs(std::string_view kernel,
                                              const Problem& problem) const {
  const auto entry = entries_.find(kernel);
  if (entry == entries_.end() || entry->second.roots.empty()) return std::nullopt;
  const internal::OneDnnSample point = StepsAndWaves(entry->second, problem);
  return entry->second.formula.PredictNs(point.steps, point.waves);
}

}  // namespace planreg::importer
