// Timings measured elsewhere, as CSV. docs/reference/problems.md gives the columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "planreg/problem.h"

namespace planreg::importer {

// Problems and kernels are in order of first appearance, and each has at least one row.
struct TimingTable {
  struct Kernel {
    std::string name;
    std::vector<std::optional<double>> parameters;  // One for each of `parameter_names`.
    std::string reqs;
    std::string payload;
    std::vector<std::pair<std::string, std::string>> notes;  // Other text columns: name and text.
  };
  struct Row {
    uint32_t problem = 0;
    uint32_t kernel = 0;
    double time_ns = 0;  // Positive and finite.
  };
  struct SkippedRows {
    size_t count = 0;
    std::string first_place;  // "file:line"
  };

  std::vector<Problem> problems;  // No two have the same key.
  std::vector<Kernel> kernels;
  std::vector<std::string> parameter_names;  // In lower case, with '_' between words.
  std::vector<Row> rows;                     // Repeats of a pair are all kept.

  SkippedRows zero_times;
  SkippedRows negative_times;
  SkippedRows non_numeric_times;  // Empty cells, nan, inf and words.
  // Columns that vary within a kernel, or have no name, and so are not its parameters.
  std::vector<std::string> ignored_columns;
};

// A table without one usable row is an error.
Result<TimingTable> ReadTimingTable(const std::string& path);

}  // namespace planreg::importer
