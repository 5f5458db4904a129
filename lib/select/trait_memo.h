#pragma once

#include <atomic>
#include <memory>

#include "lib/expr/scalars.h"
#include "lib/problem/trait_key.h"

namespace planreg::internal {

// Most of a bucket's scalars depend on traits alone, and an engine asks with few sets of traits.
// This keeps those scalars for the first sets that it meets. Any thread may use it, and none waits.
class TraitMemo {
 public:
  // `slots` are all that lookups read.
  TraitMemo(const ScalarProgram& scalars, std::span<const uint16_t> slots);

  const ScalarProgram::Section& section() const { return section_; }

  // Does the work of ScalarProgram::Initialize, and of running section().
  void Initialize(const ScalarProgram& scalars, const Problem& problem, double* slots);

 private:
  static constexpr size_t kEntries = 16;

  struct Entry {
    std::atomic<bool> is_claimed{false};
    std::atomic<bool> is_ready{false};  // Publishes the key and the values.
    TraitKey key = {};
  };

  ScalarProgram::Section section_;
  Entry entries_[kEntries];
  std::unique_ptr<double[]> values_;
};

}  // namespace planreg::internal
