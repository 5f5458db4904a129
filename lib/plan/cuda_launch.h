// The parts of a step that only CUDA has. `values` are those of the family's plan_slice.
#pragma once

#include "planreg/plan.h"
#include "schema/family_generated.h"

namespace planreg::internal {

// The step's grid must be filled in already.
Status FillCudaLaunch(const schema::CudaLaunchT& stored, const double* values, PlanStep* step);

// Fails unless the hardware can describe the map, and it lies within a buffer of that size.
Result<TensorMap> ResolveTensorMap(const schema::TensorMapT& stored, const double* values,
                                   uint64_t buffer_bytes);

}  // namespace planreg::internal
