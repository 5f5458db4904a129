#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "importer/readers/timings/table_header.h"

namespace planreg::importer {

// Reads a table's numbers. Where one has two readings, as "4,760" has, the table's times decide.
class TableNumbers {
 public:
  explicit TableNumbers(const TableHeader& header) : header_(header) {}

  // Nothing if the cell is not a number, and an error if nothing decides between two.
  Result<std::optional<double>> Read(std::string_view cell, size_t line);

  // Whether "1,5" is likelier a number than a list.
  bool MayHaveDecimalCommas();

  // Of the first cell that had two readings.
  const std::optional<DecimalChoice>& choice() const { return choice_; }

 private:
  // The first time that can be read with that decimal mark alone.
  struct Witness {
    size_t line = 0;  // 0 if there is none.
    std::string cell;
  };

  void FindWitnesses();

  const TableHeader& header_;
  bool has_searched_ = false;
  Witness point_;
  Witness comma_;
  std::optional<DecimalChoice> choice_;
};

}  // namespace planreg::importer
