#include "importer/tuner/scoring/score_baselines.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace planreg::importer {

void Baselines::Learn(const BucketView& bucket) {
  std::map<std::string_view, std::vector<std::pair<const Problem*, float>>> times_ns;
  std::map<std::string_view, double> log_losses;
  for (const auto& [key, problem] : bucket.problems) {
    for (const Dimension& size : problem.problem.Dimensions())
      axes_.emplace(size.name, axes_.size());
    shapes_.push_back({&problem, PositionOf(problem.problem)});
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

std::vector<double> Baselines::PositionOf(const Problem& problem) const {
  std::vector<double> position(axes_.size());
  for (const Dimension& dimension : problem.Dimensions()) {
    const auto axis = axes_.find(dimension.name);
    const auto size = static_cast<double>(dimension.size);
    // Sizes may be zero or negative.
    if (axis != axes_.end())
      position[axis->second] = std::copysign(std::log2(1 + std::abs(size)), size);
  }
  return position;
}

std::optional<std::string_view> Baselines::WinnerOfNearest(
    const Problem& problem, std::span<const Candidate> candidates) const {
  std::set<std::string_view> offered;
  for (const Candidate& candidate : candidates) offered.insert(candidate.kernel);
  const std::vector<double> position = PositionOf(problem);
  std::optional<std::string_view> winner;
  double nearest = INFINITY;
  for (const TimedShape& shape : shapes_) {
    double distance = 0;
    for (size_t axis = 0; axis < position.size(); ++axis) {
      const double gap = position[axis] - (axis < shape.position.size() ? shape.position[axis] : 0);
      distance += gap * gap;
    }
    if (distance >= nearest) continue;
    for (const KernelTime& time : shape.problem->ranking()) {
      if (!offered.contains(time.kernel)) continue;
      winner = time.kernel;
      nearest = distance;
      break;
    }
  }
  return winner;
}

std::optional<double> Baselines::OneDnnTimeNs(std::string_view kernel,
                                              const Problem& problem) const {
  const auto entry = entries_.find(kernel);
  if (entry == entries_.end() || entry->second.roots.empty()) return std::nullopt;
  const internal::OneDnnSample point = StepsAndWaves(entry->second, problem);
  return entry->second.formula.PredictNs(point.steps, point.waves);
}

}  // namespace planreg::importer
