// Decides whether a kernel's output is right. docs/internals/checking.md derives the tolerances.
#pragma once

#include <cstdint>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/problem.h"

namespace planreg::importer {

// `expected` is one of the ReferenceOutputs for RandomInputs of the problem, with any seed: the
// tolerance depends on the ranges of those inputs. A mismatch is kInvalidArgument, and its message
// gives the tensor, the first wrong index, both values and how many elements differ.
//
// `stated` is a family's own tolerance, which can only widen the usual one. Its relative part is
// taken of an element, or of the root mean square of all if that is larger.
Status CompareOutputs(const Problem& problem, const HostTensor& expected, const HostTensor& actual,
                      Tolerance stated = {});

// For a custom operation on FillRandom data, each of whose outputs sums `reduction_length` terms.
Status CompareOutputs(int64_t reduction_length, const HostTensor& expected,
                      const HostTensor& actual, Tolerance stated = {});

}  // namespace planreg::importer
