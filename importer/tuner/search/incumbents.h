// A rebuild replaces a problem's measured winner only with a kernel that beats it beyond the noise,
// so that an engine's picks, and with them its outputs, do not change for nothing.
#pragma once

#include <map>
#include <span>
#include <string>

#include "importer/inspect/registry_view.h"
#include "importer/tuner/search/kernel_table.h"

namespace planreg::importer {

class Incumbents {
 public:
  // Notes the winners in a bucket of the previous registry.
  void Add(const BucketView& bucket);

  // Drops the timings that are lower than the winner's, unless one of them is clearly so.
  void Defend(std::span<const Problem> problems, KernelTable* table) const;

 private:
  std::map<internal::Hash128, std::string> winners_;
};

}  // namespace planreg::importer
