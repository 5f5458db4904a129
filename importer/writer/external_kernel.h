// Kernels of other APIs, between their public form and their descriptors.
#pragma once

#include "importer/writer/contents.h"

namespace planreg::internal {

// Checks the kernel, and sorts its parameters into numbers and typed values.
Result<DeclaredKernel> DeclareKernel(const ExternalKernel& kernel);

// Puts a declared kernel into a bucket, or brings its entry there up to date.
Result<DraftKernel*> PlaceExternalKernel(const DeclaredKernel& kernel, Contents* contents,
                                         DraftBucket* bucket);

OwnedParameterValue ToOwned(const ParameterValue& value);

}  // namespace planreg::internal
