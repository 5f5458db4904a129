#pragma once

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/problem.h"

namespace planreg::importer {

// Fills `result`, which must hold zeros, with the sums of a convolution or deconvolution of any
// geometry. Its name says which pass is meant, and `a` and `b` are the operands of its Product.
Status ReferenceConvSums(const Problem& problem, const HostTensor& a, const HostTensor& b,
                         HostTensor* result);

}  // namespace planreg::importer
