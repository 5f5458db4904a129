#include "importer/tuner/scoring/score_baselines.h"

#include <algorithm>
#include <cmath>

namespace planreg::importer {

void Baselines::Learn(const internal::DraftBucket& bucket) {
  std::map<internal::Hash128, float> best_ns;
  for (const auto& [name, kernel] : bucket.kernels) {
    for (const auto& [key, sample] : kernel.samples) {
      float& best = best_ns.try_emplace(key, sample.time_ns).first->second;
      best = std::min(best, sample.time_ns);
    }
  }
  for (const auto& [name, kernel] : bucket.kernels) {
    if (kernel.samples.empty() || entries_.contains(name)) continue;
    Entry& entry = entries_[name] = {&bucket.FamilyOf(kernel), &kernel.descriptor};
    for (const auto& [key, sample] : kernel.samples) {
      entry.mean_log_loss += std::log(double{sample.time_ns} / best_ns[key]);
    }
    entry.mean_log_loss /= static_cast<double>(kernel.samples.size());
    FitFormula(bucket, kernel, &entry);
  }
}

void Baselines::FitFormula(const internal::DraftBucket& bucket, const internal::DraftKernel& kernel,
                           Entry* entry) const {
  const internal::Family& family = *entry->family;
  const schema::ExpressionT* steps = family.FindValue("steps");
  const schema::ExpressionT* groups = family.FindValue("groups");
  if (!steps || !groups || !kernel.descriptor.model) return;
  entry->roots = {steps->node, groups->node};
  entry->slice = family.program.Slice(entry->roots);
  std::vector<internal::OneDnnSample> samples;
  for (const auto& [key, sample] : kernel.samples) {
    internal::OneDnnSample point = StepsAndWaves(*entry, bucket.problems.at(key).problem);
    point.time_ns = sample.time_ns;
    if (std::isfinite(point.steps * point.waves)) samples.push_back(point);
  }
  entry->formula = internal::FitOneDnnFormula(samples);
}

// oneDNN knows a kernel's occupancy. The fitted `resident` stands in for it.
internal::OneDnnSample Baselines::StepsAndWaves(const Entry& entry, const Problem& problem) const {
  const std::vector<float>& coefficients = entry.descriptor->model->coefficients;
  std::vector<double> values(entry.family->program.size());
  entry.family->program.Evaluate(
      entry.slice, {&problem, &device_, entry.descriptor->parameters, coefficients}, values.data());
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
