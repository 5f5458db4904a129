// What a registry has answers for, in the terms in which problems are written.
#pragma once

#include <set>

#include "importer/inspect/registry_view.h"

namespace planreg::importer {

struct TypeCoverage {
  std::set<std::string> timed;    // "f16", or "u8:s8:s32" where the tensors differ.
  std::set<std::string> untimed;  // Further types that a kernel fits.

  friend bool operator==(const TypeCoverage&, const TypeCoverage&) = default;
};

struct SizeRange {
  std::string name;
  int64_t low = 0;
  int64_t high = 0;
};

struct OperationCoverage {
  std::map<Direction, TypeCoverage> directions;  // Training counts as forward.
  size_t problems = 0;                           // Those that were timed, which give the rest.
  std::vector<SizeRange> sizes;
  std::map<std::string, std::set<std::string>> labels;
  bool is_custom = false;
};

// By the operation's name.
Result<std::map<std::string, OperationCoverage>> FindCoverage(const RegistryView& view,
                                                              const std::string& device);

}  // namespace planreg::importer
