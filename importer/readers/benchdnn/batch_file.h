// The first half of reading a workload: which options are in force for which descriptor.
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

Result<Batch> ReadBatchFile(const std::string& path, const WorkloadDefaults& defaults);
Result<Batch> ReadBatchText(std::string_view text, const WorkloadDefaults& defaults,
                            std::string_view path = {});

// Like internal::At, for a place that may be empty.
Status AtPlace(std::string_view place, const Status& status);

}  // namespace planreg::importer
