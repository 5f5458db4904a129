#include "importer/writer/fit/tiling.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "lib/base/random.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using internal::FormulaRow;
using RowFunction = std::function<double(const FormulaRow&)>;

// Keys: a batch, two lengths, a flag and a constant. Parameters: a block, a split and warps.
enum Column : uint8_t {
  kBatch,
  kLength,
  kOther,
  kFlag,
  kConstant,
  kBlock,
  kSplit,
  kWarps,
  kColumns
};
constexpr uint32_t kTiledKernels = 16;

FormulaRow DrawRow(uint32_t kernel, uint32_t problem) {
  internal::Random random(problem);
  const auto draw = [&](int64_t high) { return static_cast<double>(random.LogUniform(1, high)); };
  return {draw(64),
          draw(8000),
          draw(8000),
          draw(3) > 1 ? 0.0 : -1.0,
          96,
          static_cast<double>(16 << kernel % 4),
          static_cast<double>(1 + kernel / 4 % 2),
          static_cast<double>(4 << kernel / 8)};
}

struct Launches {
  RowFunction groups;
  RowFunction programs = groups;
  RowFunction steps = [](const FormulaRow& row) { return std::ceil(row[kOther] / 64); };
  int units = 108;

  internal::Tiling Find(int known_units) const {
    constexpr uint32_t kProblems = 24;
    std::vector<FormulaRow> rows;
    rows.reserve(size_t{kTiledKernels} * kProblems);
    std::vector<internal::TilingSample> samples;
    for (uint32_t kernel = 0; kernel < kTiledKernels; ++kernel) {
      for (uint32_t problem = 0; problem < kProblems; ++problem) {
        const FormulaRow& row = rows.emplace_back(DrawRow(kernel, problem));
        const double time_ns =
            3000 + std::ceil(groups(row) / units) * steps(row) * (200 + 5 * row[kBlock]);
        samples.push_back({kernel, problem, std::span(row).first(kBlock),
                           std::span(row).subspan(kBlock), time_ns, programs(row)});
      }
    }
    return internal::FindTiling(samples, known_units);
  }
};

// On rows that the search never saw.
void CheckSameCounts(const internal::Formula& found, const RowFunction& truth) {
  const std::string names[kColumns] = {"batch",    "length", "other", "flag",
                                       "constant", "block",  "split", "warps"};
  INFO(found.Text(names));
  for (uint32_t i = 0; i < 100; ++i) {
    const FormulaRow row = DrawRow(i % kTiledKernels, 1000 + i);
    REQUIRE(found(row) == truth(row));
  }
}

double Blocks(const FormulaRow& row) { return row[kBatch] * std::ceil(row[kLength] / row[kBlock]); }

TEST_CASE("The formula for the number of programs is found exactly") {
  const std::pair<const char*, RowFunction> grids[] = {
      {"blocks", Blocks},
      {"a split", [](const FormulaRow& row) { return Blocks(row) * row[kSplit]; }},
      {"a fixed block",
       [](const FormulaRow& row) { return 12 * row[kBatch] * std::ceil(row[kLength] / 64); }},
      {"flattened keys",
       [](const FormulaRow& row) {
         return std::ceil(8 * row[kBatch] * row[kLength] / row[kBlock]);
       }},
      {"a constant key",
       [](const FormulaRow& row) {
         return 4 * row[kBatch] * std::ceil(row[kConstant] / row[kBlock]);
       }},
      {"a size that is no key",
       [](const FormulaRow& row) { return 3 * row[kBatch] * std::ceil(192 / row[kBlock]); }},
  };
  for (const auto& [name, groups] : grids) {
    INFO(name);
    CheckSameCounts(Launches{groups}.Find(108).groups, groups);
  }
}

TEST_CASE("A persistent kernel's tiles are counted, and not its programs") {
  const RowFunction capped = [](const FormulaRow& row) { return std::min(Blocks(row), 108.0); };
  CheckSameCounts(Launches{Blocks, capped}.Find(108).groups, Blocks);
}

TEST_CASE("With no count of programs, the times give the formula") {
  CheckSameCounts(Launches{Blocks, [](const FormulaRow&) { return 0; }}.Find(108).groups, Blocks);
}

TEST_CASE("The times give the loop, a flag that halves it, and the compute units") {
  const RowFunction steps = [](const FormulaRow& row) {
    return std::ceil(row[kOther] / 64) * (row[kFlag] < 0 ? 1 : 0.5);
  };
  for (const int units : {40, 108, 132}) {
    const internal::Tiling tiling = Launches{Blocks, Blocks, steps, units}.Find(0);
    CHECK(tiling.compute_units == units);
    CheckSameCounts(tiling.steps, steps);
  }
}

}  // namespace
}  // namespace planreg::testing
