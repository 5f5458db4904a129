// Timings measured elsewhere, as CSV. docs/reference/timing-tables.md gives the columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "planreg/problem.h"
#include "planreg/writer.h"

namespace planreg::importer {

// For a table with a column for each key and parameter. Without names, a table has the columns
// problem and kernel.
struct TableKeys {
  std::string operation;
  std::vector<std::string> names;
};

// How a number with two readings was read.
struct DecimalChoice {
  char mark = '.';
  size_t line = 0;
  std::string cell;
  double number = 0;
  size_t deciding_line = 0;  // 0 if no time shows which mark the table uses.
  std::string deciding_cell;
};

// Problems and kernels are in order of first appearance, and each has a row or a failure.
struct TimingTable {
  struct Row {
    uint32_t problem = 0;
    uint32_t kernel = 0;
    double time_ns = 0;    // Positive and finite, but for a failure.
    int64_t programs = 0;  // 0 if it is not known.
  };
  struct SkippedRows {
    size_t count = 0;
    std::string first_place;  // "file:line"
  };

  std::vector<Problem> problems;  // No two have the same key.
  std::vector<ExternalKernel> kernels;
  std::vector<Row> rows;      // Repeats of a pair are all kept.
  std::vector<Row> failures;  // The rows whose time is inf.

  SkippedRows zero_times;
  SkippedRows negative_times;
  SkippedRows non_numeric_times;  // Empty cells, nan and words.
  std::optional<DecimalChoice> decimal_choice;
  std::vector<std::string> warnings;  // About columns.
};

// A table without one usable row is an error.
Result<TimingTable> ReadTimingTable(const std::string& path, const TableKeys& keys = {});

}  // namespace planreg::importer
