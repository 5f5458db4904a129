#pragma once

#include <span>
#include <string>

#include "importer/writer/fit/tiling.h"
#include "lib/store/family.h"
#include "planreg/writer.h"

namespace planreg::internal {

Result<Family> CompileFamily(const FamilySpec& spec);

// The family of external kernels with these parameters: a cost model, and no steps. Only a custom
// operation with no stated cost takes `tiling`.
Result<Family> CompileExternalFamily(std::string_view signature,
                                     std::span<const std::string> parameters,
                                     const StatedCost& cost = {}, const Tiling& tiling = {});

// The revision of a family whose terms are nanoseconds already. Its weights are all 1.
inline bool HasStatedCost(const Family& family) {
  return family.record.revision == kStatedRevision;
}

// "conv_fwd_tiled_128x64_k2"
std::string DescriptorName(const schema::FamilyT& family, std::span<const double> values);

}  // namespace planreg::internal
