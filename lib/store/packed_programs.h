// The compiled programs that `regtool pack` puts in a registry.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "lib/store/family.h"
#include "schema/registry_generated.h"

namespace planreg::internal {

// Names the program of one of a family's steps without reading its sources: by the revision, and
// the macros and options that apply. `values` must hold those of the family's program_slice.
uint64_t ProgramIdOf(const Family& family, size_t step_index, const double* values);

class PackedPrograms {
 public:
  // The record must outlive this. Where two have a program, the first counts.
  void Add(const schema::Packing& pack);

  bool empty() const { return binaries_.empty(); }
  // Empty if it is not packed.
  std::string_view Find(uint64_t program_id) const;
  // Whether all of the family's programs for these inputs are packed. Allocates nothing.
  bool Covers(const Family& family, const Inputs& inputs) const;

 private:
  std::vector<std::pair<uint64_t, std::string_view>> binaries_;  // Sorted by id.
};

}  // namespace planreg::internal
