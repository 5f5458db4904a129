#include "importer/writer/fit/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "importer/writer/fit/least_squares.h"
#include "lib/base/random.h"

namespace planreg::internal {
namespace {

// The search reads only so much of a table, so its time does not grow with the table.
constexpr size_t kMostCountedRows = 400;
constexpr size_t kMostCells = 24;
constexpr size_t kMostJudgedProblems = 64;
constexpr size_t kFewestRowsInCell = 10;
// A formula that misses the counts by more, as a variance of logarithms, is only a first guess.
constexpr double kMostCountError = 0.01;
constexpr double kRoundingError = 1e-9;
constexpr size_t kMostStarts = 16;
// Of GPUs in use. A few shapes seldom tell neighbouring counts apart, so the first, an H100's or an
// H200's, holds unless another lowers the loss by the share below.
constexpr int kUsualComputeUnits[] = {132, 8,   16,  20,  24,  28,  32,  36,  40,  46,  48,  56,
                                      58,  60,  64,  68,  72,  76,  80,  82,  84,  96,  104, 108,
                                      110, 114, 120, 128, 142, 148, 170, 188, 228, 256, 304};
constexpr double kPriceOfOtherUnits = 0.07;

FormulaRow RowOf(const TilingSample& sample) {
  FormulaRow row(sample.keys.begin(), sample.keys.end());
  row.insert(row.end(), sample.parameters.begin(), sample.parameters.end());
  return row;
}

template <typename T>
void KeepRandom(size_t most, Random& random, std::vector<T>* items) {
  if (items->size() <= most) return;
  for (size_t i = 0; i < most; ++i)
    std::swap((*items)[i], (*items)[random.Between(i, std::ssize(*items) - 1)]);
  items->resize(most);
}

template <typename T>
void AppendAll(std::vector<T> more, std::vector<T>* all) {
  std::move(more.begin(), more.end(), std::back_inserter(*all));
}

// Each choice in a formula must lower the loss by 2%.
double PriceOf(size_t complexity) {
  double price = 1;
  for (size_t i = 0; i < complexity; ++i) price *= 1.02;
  return price;
}

struct CountedGroups {
  Formula formula;
  double error;
};

// The samples that have a count of programs. A persistent kernel launches no more than the device
// holds, whatever its tiles, so the highest count is left out if several problems reach it.
std::vector<const TilingSample*> CountedSamples(std::span<const TilingSample> samples) {
  const TilingSample& highest =
      *std::max_element(samples.begin(), samples.end(),
                        [](const auto& a, const auto& b) { return a.programs < b.programs; });
  const bool is_cap = std::any_of(samples.begin(), samples.end(), [&](const TilingSample& sample) {
    return sample.programs == highest.programs && sample.problem != highest.problem;
  });
  std::vector<const TilingSample*> counted;
  for (const TilingSample& sample : samples) {
    if (sample.programs > 0 && !(is_cap && sample.programs == highest.programs))
      counted.push_back(&sample);
  }
  return counted;
}

std::optional<CountedGroups> FitCounts(std::span<const TilingSample> samples) {
  std::vector<const TilingSample*> counted = CountedSamples(samples);
  if (counted.empty()) return std::nullopt;
  Random random(1);
  KeepRandom(kMostCountedRows, random, &counted);
  std::vector<FormulaRow> rows;
  rows.reserve(counted.size());
  for (const TilingSample* sample : counted) rows.push_back(RowOf(*sample));

  const auto error_of = [&](const Formula& formula) {
    double sum = 0, squares = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      // The eighth root stands in for an eighth of the logarithm. Dividing by its mean undoes any
      // scale.
      const double root = std::sqrt(std::sqrt(std::sqrt(counted[i]->programs / formula(rows[i]))));
      sum += root;
      squares += root * root;
    }
    return 64 * (squares * static_cast<double>(rows.size()) / (sum * sum) - 1);
  };
  const FormulaSteps steps(rows, samples[0].keys.size());
  const auto neighbours_of = [&](const Formula& from) {
    std::vector<Formula> all = steps.Reshaped(from);
    AppendAll(steps.Rescaled(from), &all);
    return all;
  };
  const auto loss_of = [&](const Formula& trial) {
    return std::max(error_of(trial), kRoundingError) * PriceOf(steps.Complexity({&trial}));
  };
  // The best first factor can lead to a dead end, so the next best are tried until one is exact.
  std::multimap<double, Formula> starts = {{0, {}}};
  for (Formula& start : steps.Reshaped({})) starts.emplace(loss_of(start), start);
  Formula formula;
  size_t tries = 0;
  for (const auto& [first_loss, start] : starts) {
    if (tries++ == kMostStarts || error_of(formula) < kRoundingError) break;
    const auto end = Descend<Formula>(start, neighbours_of, loss_of);
    if (loss_of(end) < loss_of(formula)) formula = end;
  }

  formula.scale = 1;
  std::vector<double> scales;
  scales.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    scales.push_back(counted[i]->programs / formula(rows[i]));
  std::sort(scales.begin(), scales.end());
  formula.scale = scales[scales.size() / 2];
  return CountedGroups{formula, error_of(formula)};
}

// Judges a tiling by how well a small model with its terms reproduces the times. A cell is the
// samples that share the model's weights: one kernel's or, in a sparse table, those of neighbours.
class TilingJudge {
 public:
  explicit TilingJudge(std::span<const TilingSample> samples) {
    std::set<uint32_t> distinct;
    for (const TilingSample& sample : samples) distinct.insert(sample.problem);
    std::vector<uint32_t> problems(distinct.begin(), distinct.end());
    Random random(1);
    KeepRandom(kMostJudgedProblems, random, &problems);
    std::map<uint32_t, size_t> numbers;
    for (const uint32_t problem : problems) numbers[problem] = problem_count_++;

    std::vector<std::vector<const TilingSample*>> cells(1);
    for (const TilingSample& sample : samples) {
      if (!numbers.contains(sample.problem)) continue;
      if (cells.back().size() >= kFewestRowsInCell && cells.back().back()->kernel != sample.kernel)
        cells.emplace_back();
      cells.back().push_back(&sample);
    }
    KeepRandom(kMostCells, random, &cells);
    for (const std::vector<const TilingSample*>& cell : cells) {
      for (const TilingSample* sample : cell) {
        rows_.push_back(RowOf(*sample));
        rates_.push_back(1 / sample->time_ns);
        problems_.push_back(numbers[sample->problem]);
      }
      cell_ends_.push_back(rows_.size());
    }
  }

  std::span<const FormulaRow> rows() const { return rows_; }

  // With no compute units, waves are left out, and so the scale of `groups` does not matter.
  double Loss(const Tiling& tiling) const {
    std::vector<Terms> terms(rows_.size());
    for (size_t row = 0; row < rows_.size(); ++row) {
      const double rate = rates_[row];
      const double groups = tiling.groups(rows_[row]);
      const double steps = rate * tiling.steps(rows_[row]);
      const double load = std::ceil(groups / std::max(tiling.compute_units, 1));
      terms[row] = {rate, steps, rate * groups, steps * groups, rate * load, steps * load};
    }
    const std::vector<double> ratios =
        FitCells(terms, tiling.compute_units > 0 ? Terms().size() : kTermsWithoutWaves);

    // What all of a problem's kernels share, such as a cache that is outgrown, changes no pick.
    std::vector<double> sums(problem_count_, 1), counts(problem_count_, 1);
    for (size_t row = 0; row < rows_.size(); ++row) {
      sums[problems_[row]] += ratios[row];
      counts[problems_[row]] += 1;
    }
    double total = 0;
    for (size_t row = 0; row < rows_.size(); ++row) {
      const double shared = sums[problems_[row]] / counts[problems_[row]];
      total +=
          std::abs(ratios[row] / (1 + kSharedMisfitDiscount * (shared - 1)) - 1) + kTimingNoise;
    }
    return total;
  }

 private:
  using Terms = std::array<double, 6>;  // Each over the measured time.
  static constexpr size_t kTermsWithoutWaves = 4;
  static constexpr double kSharedMisfitDiscount = 0.8;
  static constexpr double kTimingNoise = 0.002;

  // Returns each row's predicted over measured time.
  std::vector<double> FitCells(std::span<const Terms> terms, size_t term_count) const {
    std::vector<double> ratios;
    ratios.reserve(terms.size());
    for (const size_t end : cell_ends_) {
      const std::span<const Terms> cell = terms.subspan(ratios.size(), end - ratios.size());
      NonNegativeLeastSquares loss(term_count);
      for (const Terms& row : cell) loss.Add(row, 1);
      const std::vector<double> weights = loss.Solve();
      for (const Terms& row : cell)
        ratios.push_back(std::inner_product(weights.begin(), weights.end(), row.begin(), 0.0));
    }
    return ratios;
  }

  std::vector<FormulaRow> rows_;
  std::vector<double> rates_;  // The reciprocal of each row's time.
  std::vector<size_t> problems_;
  size_t problem_count_ = 0;
  std::vector<size_t> cell_ends_;
};

class TilingSearch {
 public:
  explicit TilingSearch(std::span<const TilingSample> samples)
      : judge_(samples), steps_(judge_.rows(), samples[0].keys.size()) {}

  // Few rows mislead more easily, and leave time for further tries.
  bool is_small() const { return judge_.rows().size() <= kMostCells * kMostJudgedProblems / 2; }

  Tiling Reshape(const Tiling& start, bool knows_groups) const {
    return Descend<Tiling>(
        start, [&](const Tiling& from) { return Neighbours(from, knows_groups); },
        [&](const Tiling& trial) { return Loss(trial); });
  }

  double Loss(const Tiling& tiling) const {
    return judge_.Loss(tiling) * PriceOf(steps_.Complexity({&tiling.groups, &tiling.steps}));
  }

  // Times alone hardly tell a loop from the grid until waves are priced, so each factor is tried
  // as the loop, and so is no loop at all.
  static std::vector<Tiling> WaysToSplit(const Tiling& tiling) {
    Tiling whole = tiling;
    AppendAll(std::exchange(whole.steps.factors, {}), &whole.groups.factors);
    std::vector<Tiling> all = {tiling, whole};
    for (ptrdiff_t i = 0; i < std::ssize(whole.groups.factors); ++i) {
      Tiling& split = all.emplace_back(whole);
      split.steps.factors = {whole.groups.factors[i]};
      split.groups.factors.erase(split.groups.factors.begin() + i);
    }
    return all;
  }

  // Finds where waves end. That depends on the scale of `groups` over the number of units.
  Tiling PlaceWaves(Tiling tiling, int compute_units, bool knows_groups) const {
    std::vector<int> scales = {1};
    std::vector<int> units = {compute_units};
    if (compute_units == 0)
      units.assign(std::begin(kUsualComputeUnits), std::end(kUsualComputeUnits));
    while (!knows_groups && scales.back() < units[0])
      scales.push_back(scales.back() + 1 + scales.back() / 16);
    Tiling best = tiling;
    double lowest_loss = std::numeric_limits<double>::infinity();
    for (const int scale : scales) {
      if (!knows_groups) tiling.groups.scale = scale;
      for (const int count : std::span(units).first(scale == 1 ? units.size() : 1)) {
        tiling.compute_units = count;
        const double loss = judge_.Loss(tiling) * (count == units[0] ? 1 : 1 + kPriceOfOtherUnits);
        if (loss < lowest_loss) {
          lowest_loss = loss;
          best = tiling;
        }
      }
    }
    return best;
  }

 private:
  std::vector<Tiling> Neighbours(const Tiling& from, bool knows_groups) const {
    std::vector<Tiling> all;
    std::vector<Formula> loops = steps_.Reshaped(from.steps);
    AppendAll(steps_.Switched(from.steps), &loops);
    for (Formula& steps : loops) all.emplace_back(from).steps = std::move(steps);
    if (knows_groups) return all;

    std::vector<Formula> grids = steps_.Reshaped(from.groups);
    if (from.compute_units > 0) AppendAll(steps_.Rescaled(from.groups), &grids);
    for (Formula& groups : grids) all.emplace_back(from).groups = std::move(groups);
    for (const auto& [source, target] :
         {std::pair(&Tiling::groups, &Tiling::steps), std::pair(&Tiling::steps, &Tiling::groups)}) {
      for (ptrdiff_t i = 0; i < std::ssize((from.*source).factors); ++i) {
        std::vector<Factor>& factors = (all.emplace_back(from).*source).factors;
        (all.back().*target).factors.push_back(factors[i]);
        factors.erase(factors.begin() + i);
      }
    }
    AppendAll(SwappedBlocks(from), &all);
    return all;
  }

  // Two sizes may have taken each other's block, and neither can give it up alone.
  static std::vector<Tiling> SwappedBlocks(const Tiling& from) {
    const size_t in_groups = from.groups.factors.size();
    const auto block = [&](Tiling& tiling, size_t i) -> int& {
      return (i < in_groups ? tiling.groups.factors[i] : tiling.steps.factors[i - in_groups])
          .divisor_column;
    };
    std::vector<Tiling> all;
    for (size_t i = 0; i < in_groups; ++i) {
      for (size_t j = i + 1; j < in_groups + from.steps.factors.size(); ++j) {
        Tiling swapped = from;
        std::swap(block(swapped, i), block(swapped, j));
        if (block(swapped, i) != block(swapped, j)) all.push_back(std::move(swapped));
      }
    }
    return all;
  }

  TilingJudge judge_;
  FormulaSteps steps_;
};

std::vector<int> FindTellingColumns(std::span<const TilingSample> samples, const Tiling& tiling) {
  const int key_count = static_cast<int>(samples[0].keys.size());
  const int column_count = key_count + static_cast<int>(samples[0].parameters.size());
  std::vector<int> order;
  for (const Formula* formula : {&tiling.groups, &tiling.steps}) {
    for (const Factor& factor : formula->factors) AppendAll(factor.columns, &order);
    for (const Switch& mode : formula->switches) order.push_back(mode.column);
  }
  for (int i = 0; i < column_count; ++i) order.push_back((key_count + i) % column_count);

  std::vector<int> telling;
  std::set<std::vector<double>> seen;
  for (const int column : order) {
    std::vector<double> values;
    values.reserve(samples.size());
    for (const TilingSample& sample : samples)
      values.push_back(column < key_count ? sample.keys[column]
                                          : sample.parameters[column - key_count]);
    const bool varies =
        std::adjacent_find(values.begin(), values.end(), std::not_equal_to()) != values.end();
    if (varies && seen.insert(std::move(values)).second) telling.push_back(column);
  }
  return telling;
}

}  // namespace

Tiling FindTiling(std::span<const TilingSample> samples, int compute_units) {
  const std::optional<CountedGroups> counted = FitCounts(samples);
  const bool knows_groups = counted && counted->error < kMostCountError;
  const TilingSearch search(samples);
  Tiling tiling;
  if (counted) tiling.groups = counted->formula;
  tiling = search.Reshape(tiling, knows_groups);
  double lowest_loss = std::numeric_limits<double>::infinity();
  const auto refine = [&](Tiling trial) {
    trial = search.PlaceWaves(search.Reshape(trial, knows_groups), compute_units, knows_groups);
    if (const double loss = search.Loss(trial); loss < lowest_loss) {
      lowest_loss = loss;
      tiling = trial;
    }
    return trial;
  };
  for (const Tiling& start :
       knows_groups ? std::vector{tiling} : TilingSearch::WaysToSplit(tiling)) {
    Tiling end = refine(search.PlaceWaves(start, compute_units, knows_groups));
    // A scale that was fitted to the wrong factors holds them in place.
    if (!knows_groups && search.is_small() && std::exchange(end.groups.scale, 1) != 1) refine(end);
  }
  tiling.telling_columns = FindTellingColumns(samples, tiling);
  return tiling;
}

}  // namespace planreg::internal
