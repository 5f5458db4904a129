// Lists of problems in the syntax of benchdnn's batch files.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "importer/readers/workload.h"
#include "lib/problem/text.h"

namespace planreg::importer {

struct OptionLists {
  std::string operation;
  std::vector<std::vector<internal::Option>> lists;  // For each option, its values. Never empty.
};

struct BatchItem {
  std::shared_ptr<const OptionLists> options;
  std::string descriptor;
  std::string place;
};

// Descriptors are not parsed yet, so input that is past a limit is refused quickly.
struct Batch {
  std::vector<BatchItem> items;
  size_t problem_count = 0;
};

// Finds which options are in force for which descriptor. `path` is empty for an argument.
Result<Batch> ReadBatch(std::string_view text, const std::string& path,
                        const WorkloadDefaults& defaults);

// A batch without any problem is an error, which names `source`.
Result<std::vector<WorkloadEntry>> ExpandBatch(const Batch& batch, std::string_view source);

}  // namespace planreg::importer
