// Walking a family's parameter space.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/tuner/manifests/definition.h"

namespace planreg::importer {

using ParameterValues = std::vector<int64_t>;

inline constexpr size_t kMaxEnumerated = 1 << 16;

// Every combination of each space in turn, without repeats and before constraints.
Result<std::vector<ParameterValues>> Enumerate(std::span<const ParameterSpace> spaces);

// A descriptor's text form, in which keys may be left open: "conv_fwd_tiled:tile_m=64,split_k=2".
struct PartialDescriptor {
  std::string family;
  std::vector<std::pair<std::string, int64_t>> values;

  static Result<PartialDescriptor> Parse(std::string_view text);
};

// The family's space with the descriptor's keys fixed.
Result<ParameterSpace> Narrow(const FamilyDefinition& family, const PartialDescriptor& descriptor);

}  // namespace planreg::importer
