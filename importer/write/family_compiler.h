#pragma once

#include <span>
#include <string>

#include "lib/store/family.h"
#include "planreg/writer.h"

namespace planreg::internal {

Result<Family> CompileFamily(const FamilySpec& spec);

// The family of external kernels with these parameters: a cost model, and no steps.
Result<Family> CompileExternalFamily(std::string_view signature,
                                     std::span<const std::string> parameters);

// "conv_fwd_tiled_128x64_k2"
std::string DescriptorName(const schema::FamilyT& family, std::span<const double> values);

}  // namespace planreg::internal
