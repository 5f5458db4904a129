#include "importer/writer/fit/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

namespace planreg::internal {
namespace {

constexpr size_t kMostFactors = 5;
constexpr size_t kMostColumnsInFactor = 3;
constexpr size_t kMostValuesOfMode = 3;
constexpr double kLeastLargestTile = 32;
// Block sizes that are fixed in a kernel's source.
constexpr int kFixedDivisors[] = {16, 32, 64, 128, 256, 512, 1024};
// Sizes that are fixed there, or are the same in a whole table.
constexpr int kFixedSizes[] = {1,  2,  3,  4,   6,   8,   12,  16,   24,  32,
                               48, 64, 96, 128, 192, 256, 512, 1024, 4096};
constexpr double kSwitchRatios[] = {0.35, 0.5, 0.7, 0.85, 1.2, 1.4, 2, 3};

std::string CountText(std::span<const std::string> names, int column) {
  return fmt::format("max({}, 1)", names[column]);
}

// B * ceil(T / BT) becomes ceil(c * B * T / BT), for each c. Factor `into` takes the columns of
// factor `from` or, if that is past the end, of all others.
void AddJoined(const Formula& formula, size_t into, size_t from, std::vector<Formula>* all) {
  Factor joined = formula.factors[into];
  Formula rest{.scale = formula.scale * joined.multiplier, .switches = formula.switches};
  for (size_t i = 0; i < formula.factors.size(); ++i) {
    const Factor& other = formula.factors[i];
    if (i == into) continue;
    if (i == from || from == formula.factors.size()) {
      joined.columns.insert(joined.columns.end(), other.columns.begin(), other.columns.end());
    } else {
      rest.factors.push_back(other);
    }
  }
  if (joined.columns.size() > kMostColumnsInFactor) return;
  for (const int fixed : kFixedSizes) {
    joined.multiplier = fixed;
    all->emplace_back(rest).factors.push_back(joined);
    all->back().scale /= fixed;
  }
}

}  // namespace

double Factor::Dividend(const FormulaRow& row) const {
  double product = multiplier;
  for (const int column : columns) product *= std::max(row[column], 1.0);
  return std::min(product, kLargestCount);
}

double Factor::Divisor(const FormulaRow& row) const {
  return divisor_column == kNoColumn ? divisor : std::max(row[divisor_column], 1.0);
}

std::string Factor::DividendText(std::span<const std::string> names) const {
  std::string text = fmt::format("{}.0", multiplier);
  for (const int column : columns) text += " * " + CountText(names, column);
  return fmt::format("min({}, {:e})", text, kLargestCount);
}

std::string Factor::DivisorText(std::span<const std::string> names) const {
  return divisor_column == kNoColumn ? std::to_string(divisor) : CountText(names, divisor_column);
}

std::string Factor::Text(std::span<const std::string> names) const {
  if (!divides()) return DividendText(names);
  return fmt::format("ceil({} / {})", DividendText(names), DivisorText(names));
}

double Formula::operator()(const FormulaRow& row) const {
  double product = scale;
  for (const Factor& factor : factors) {
    product *= factor.divides() ? std::ceil(factor.Dividend(row) / factor.Divisor(row))
                                : factor.Dividend(row);
  }
  for (const Switch& mode : switches) product *= row[mode.column] > mode.threshold ? mode.ratio : 1;
  return std::min(product, kLargestCount);
}

std::string Formula::Text(std::span<const std::string> names) const {
  std::string text = fmt::format("{:#}", scale);
  for (const Factor& factor : factors) text += " * " + factor.Text(names);
  for (const Switch& mode : switches)
    text += fmt::format(" * ({} > {} ? {} : 1)", names[mode.column], mode.threshold, mode.ratio);
  return fmt::format("min({}, {:e})", text, kLargestCount);
}

std::string Formula::Describe(std::span<const std::string> names) const {
  std::vector<std::string> parts;
  if (scale != 1 || factors.empty()) parts.push_back(fmt::format("{:g}", scale));
  for (const Factor& factor : factors) {
    std::vector<std::string> sizes;
    if (factor.multiplier != 1 || factor.columns.empty())
      sizes.push_back(std::to_string(factor.multiplier));
    for (const int column : factor.columns) sizes.push_back(names[column]);
    const std::string dividend = fmt::format("{}", fmt::join(sizes, " * "));
    const std::string divisor = factor.divisor_column == kNoColumn ? std::to_string(factor.divisor)
                                                                   : names[factor.divisor_column];
    parts.push_back(factor.divides() ? fmt::format("ceil({} / {})", dividend, divisor) : dividend);
  }
  for (const Switch& mode : switches)
    parts.push_back(
        fmt::format("({} > {} ? {} : 1)", names[mode.column], mode.threshold, mode.ratio));
  return fmt::format("{}", fmt::join(parts, " * "));
}

FormulaSteps::FormulaSteps(std::span<const FormulaRow> rows, size_t key_count) {
  std::set<std::vector<double>> seen;
  for (int column = 0; column < std::ssize(rows.front()); ++column) {
    std::vector<double> values;
    for (const FormulaRow& row : rows) values.push_back(row[column]);
    const std::set<double> distinct(values.begin(), values.end());
    if (!seen.insert(values).second) continue;
    if (static_cast<size_t>(column) >= key_count) {
      const auto is_count = [](double value) { return value >= 1 && value == std::floor(value); };
      if (distinct.size() == 1 || !std::all_of(distinct.begin(), distinct.end(), is_count))
        continue;
      counts_.push_back(column);
      if (*distinct.rbegin() >= kLeastLargestTile) tiles_.push_back(column);
      continue;
    }
    if (*distinct.rbegin() > 1) sizes_.push_back(column);
    if (distinct.size() > kMostValuesOfMode) continue;
    for (auto value = distinct.begin(); std::next(value) != distinct.end(); ++value)
      modes_.push_back({column, (*value + *std::next(value)) / 2});
  }
}

std::vector<Formula> FormulaSteps::Reshaped(const Formula& formula) const {
  std::vector<Formula> all;
  const auto change = [&](size_t index) -> Factor& {
    return all.emplace_back(formula).factors[index];
  };
  const bool has_room = formula.factors.size() < kMostFactors;
  std::set<int> used;
  for (const Factor& factor : formula.factors)
    used.insert(factor.columns.begin(), factor.columns.end());

  for (size_t i = 0; i < formula.factors.size(); ++i) {
    const Factor& factor = formula.factors[i];
    std::vector<Factor>& fewer = all.emplace_back(formula).factors;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    // With each other factor, and with all.
    for (size_t j = 0; j <= formula.factors.size() && factor.divides(); ++j) {
      if (j < formula.factors.size() ? j != i : j > 2) AddJoined(formula, i, j, &all);
    }
    if (factor.columns.empty()) continue;
    for (ptrdiff_t j = 0; j < std::ssize(factor.columns) && factor.divides() && has_room; ++j) {
      std::vector<int>& columns = change(i).columns;
      columns.erase(columns.begin() + j);
      all.back().factors.push_back({{factor.columns[j]}});
    }
    if (factor.divides()) change(i) = {factor.columns};
    for (const int count : counts_) change(i) = {factor.columns, count, factor.multiplier};
    for (const int fixed : kFixedDivisors) change(i) = {factor.columns, kNoColumn, 1, fixed};
    for (const int size : sizes_) {
      if (!used.contains(size) && factor.columns.size() == 1) change(i).columns = {size};
    }
  }
  if (!has_room) return all;
  const auto add = [&](Factor factor) {
    all.emplace_back(formula).factors.push_back(std::move(factor));
  };
  for (const int size : sizes_) {
    add({{size}});
    for (const int count : counts_) add({{size}, count});
  }
  for (const int count : counts_) {
    if (!used.contains(count)) add({{count}});
  }
  return all;
}

std::vector<Formula> FormulaSteps::Rescaled(const Formula& formula) const {
  std::vector<Formula> all;
  for (const int fixed : kFixedSizes) {
    for (size_t i = 0; i < formula.factors.size(); ++i) {
      const Factor& factor = formula.factors[i];
      if (!factor.divides() || factor.multiplier == fixed) continue;
      all.emplace_back(formula).factors[i].multiplier = fixed;
      all.back().scale *= static_cast<double>(factor.multiplier) / fixed;
    }
    for (const int count : counts_) {
      if (fixed >= kFixedDivisors[0] && formula.factors.size() < kMostFactors)
        all.emplace_back(formula).factors.push_back({{}, count, fixed});
    }
  }
  return all;
}

std::vector<Formula> FormulaSteps::Switched(const Formula& formula) const {
  std::vector<Formula> all;
  for (Switch mode : modes_) {
    Formula without = formula;
    const auto is_same = [&](const Switch& known) {
      return known.column == mode.column && known.threshold == mode.threshold;
    };
    if (std::erase_if(without.switches, is_same) > 0) all.push_back(without);
    for (const double ratio : kSwitchRatios) {
      mode.ratio = ratio;
      all.emplace_back(without).switches.push_back(mode);
    }
  }
  return all;
}

size_t FormulaSteps::Complexity(std::initializer_list<const Formula*> formulas) const {
  constexpr size_t kOddDivisor = 4;
  constexpr size_t kRepeat = 16;
  size_t choices = 0;
  std::vector<int> used;
  const auto use = [&](int column) {
    if (std::find(used.begin(), used.end(), column) != used.end()) choices += kRepeat;
    used.push_back(column);
  };
  for (const Formula* formula : formulas) {
    choices += 2 * formula->switches.size();
    for (const Factor& factor : formula->factors) {
      choices += std::max<size_t>(factor.columns.size(), 1) + (factor.multiplier > 1 ? 1 : 0) +
                 (factor.divisor > 1 ? 2 : 0);
      for (const int column : factor.columns) use(column);
      if (factor.divisor_column == kNoColumn) continue;
      use(factor.divisor_column);
      const bool is_tile = std::binary_search(tiles_.begin(), tiles_.end(), factor.divisor_column);
      choices += is_tile ? 0 : kOddDivisor;
    }
  }
  return choices;
}

}  // namespace planreg::internal
