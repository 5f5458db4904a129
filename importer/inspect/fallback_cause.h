// A fallback can be hundreds of times slower than a tuned kernel, so its use must not go unsaid.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "lib/store/snapshot.h"
#include "planreg/selector.h"

namespace planreg::importer {

class FallbackCauses {
 public:
  // `layers` are the selector's, and both must outlive this.
  FallbackCauses(std::span<const Registry> layers, const Selector& selector);

  // What keeps the largest tuned families from the problem. Empty unless the problem is sizeable
  // and its pick is a fallback that nobody asked for.
  std::string Find(const Problem& problem, const Candidate& pick, const Query& query) const;

 private:
  const Selector& selector_;
  std::map<std::string_view, const schema::FamilyT*> families_;
  std::set<std::string_view> fallbacks_;  // Kernels.
};

}  // namespace planreg::importer
