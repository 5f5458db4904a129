// The columns of a timing table that describe its kernels.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "importer/readers/timings/table_numbers.h"
#include "planreg/writer.h"

namespace planreg::importer {

class KernelColumns {
 public:
  KernelColumns(const TableHeader& header, TableNumbers& numbers);

  // The index of the row's kernel, which is added if it is new.
  Result<uint32_t> ReadRow(TableCells cells, size_t line);

  // Gives the table its kernels, and the warnings about their columns.
  Status Finish(TimingTable& table) const;

 private:
  struct Cell {
    std::string text;
    std::optional<OwnedParameterValue> value;  // Nothing for a word such as "n/a".
    size_t line = 0;                           // 0 until a row fills it.
  };
  struct Column {
    size_t index = 0;
    std::string name;
    bool is_tiled = false;
    bool is_property = false;  // It says something other than a parameter.
    bool is_ignored = false;
    std::vector<Cell> cells;  // By kernel.
  };

  Result<Cell> ReadCell(const Column& column, TableCells cells, size_t line);
  Result<std::string> NameKernel(TableCells cells, size_t line);
  Status CheckCell(Column& column, uint32_t kernel, TableCells cells, size_t line);
  Status StoreColumn(const Column& column, TimingTable& table) const;
  void WarnOfValues(const Column& column, TimingTable& table) const;

  const TableHeader& header_;
  TableNumbers& numbers_;
  size_t name_column_;
  std::vector<Column> columns_;  // Sorted by name, where they make the kernel's.
  std::vector<std::string> names_;
  std::unordered_map<std::string, uint32_t> kernel_by_name_;
};

}  // namespace planreg::importer
