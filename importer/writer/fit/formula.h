// Counts such as 16 * B * ceil_div(T, BT), and a search for the one that explains a table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace planreg::internal {

// What formulas read: the values of a problem's keys, then those of a kernel's parameters. In a
// product or a divisor, a value below 1 counts as 1.
using FormulaRow = std::vector<double>;

inline constexpr int kNoColumn = -1;
// Products stop here, so that no keys make an expression invalid.
inline constexpr double kLargestCount = 1e15;

// ceil(multiplier * the product of `columns` / the divisor), which is a column's value or
// `divisor`.
struct Factor {
  std::vector<int> columns = {};
  int divisor_column = kNoColumn;
  int multiplier = 1;
  int divisor = 1;

  bool divides() const { return divisor_column != kNoColumn || divisor > 1; }
  double Dividend(const FormulaRow& row) const;
  double Divisor(const FormulaRow& row) const;
  // `names` has an expression for each column.
  std::string DividendText(std::span<const std::string> names) const;
  std::string DivisorText(std::span<const std::string> names) const;
  std::string Text(std::span<const std::string> names) const;
};

// A key that switches between two amounts of work, as `causal` does.
struct Switch {
  int column = kNoColumn;
  double threshold = 0;
  double ratio = 1;  // The factor where the key is above the threshold.
};

struct Formula {
  double scale = 1;
  std::vector<Factor> factors = {};
  std::vector<Switch> switches = {};

  double operator()(const FormulaRow& row) const;
  std::string Text(std::span<const std::string> names) const;
  // For people, without the guards that Text has.
  std::string Describe(std::span<const std::string> names) const;
};

// The formulas that are one step away from another, over the columns that a table has.
class FormulaSteps {
 public:
  FormulaSteps(std::span<const FormulaRow> rows, size_t key_count);

  // One factor more, less or changed, several joined, or one split.
  std::vector<Formula> Reshaped(const Formula& formula) const;
  // The constants inside one factor changed, or a factor added that is a constant over a parameter.
  std::vector<Formula> Rescaled(const Formula& formula) const;
  // One switch more, less or changed.
  std::vector<Formula> Switched(const Formula& formula) const;

  // Counts the choices in formulas that are multiplied. Unusual ones count several times.
  size_t Complexity(std::initializer_list<const Formula*> formulas) const;

 private:
  std::vector<int> sizes_;     // Keys that exceed 1, less those that repeat an earlier one.
  std::vector<int> counts_;    // Parameters that vary, and are all positive integers.
  std::vector<int> tiles_;     // Those of them that are large enough to be block sizes.
  std::vector<Switch> modes_;  // Between the neighbouring values of each key that has few.
};

// Moves to the neighbour of lowest loss for as long as that is lower.
template <typename State>
State Descend(State state, const std::function<std::vector<State>(const State&)>& neighbours_of,
              const std::function<double(const State&)>& loss_of) {
  constexpr int kMostSteps = 12;
  double lowest_loss = loss_of(state);
  for (int step = 0; step < kMostSteps; ++step) {
    const double before = lowest_loss;
    for (State& neighbour : neighbours_of(state)) {
      if (const double loss = loss_of(neighbour); loss < lowest_loss) {
        lowest_loss = loss;
        state = std::move(neighbour);
      }
    }
    if (lowest_loss == before) break;
  }
  return state;
}

}  // namespace planreg::internal
