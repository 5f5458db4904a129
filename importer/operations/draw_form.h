// What realistic and ragged draws share: the freedom that a problem's traits leave to its shape.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "lib/base/random.h"
#include "planreg/problem.h"

namespace planreg::importer {

struct DrawForm {
  // The number of spatial axes, or a matmul's batch axes, where a layout tag fixes it; else -1.
  int fixed_rank = -1;
  // Most weight tags change their meaning when a group dimension comes or goes.
  bool needs_groups = false;
  bool forbids_groups = false;

  int RankOr(int wanted) const { return fixed_rank < 0 ? wanted : fixed_rank; }
  // ConvShape::groups for this many groups.
  int64_t GroupsField(int64_t groups) const { return groups > 1 || needs_groups ? groups : 0; }
};

DrawForm DrawFormOf(const Problem& like);

// An index, with probability in proportion to its weight.
int DrawIndex(std::initializer_list<double> weights, internal::Random* random);

// The problem with the operation and traits of `like`. A deconvolution runs `shape` backwards.
// Every axis in use must have its output size.
Result<Problem> ConvLike(const Problem& like, ConvShape shape);

// Row-major apart from the last two axes.
Layout TransposedLayout(int rank);

// Which tensors a reorder's two layouts are meant for.
enum class ReorderSubject { kActivations, kWeights, kMatrices };
ReorderSubject DrawReorderSubject(const Problem& like, internal::Random* random);

// The reorder of the input or the weights of `shape`, or of its src if it is a matmul.
Result<Problem> ReorderLike(const Problem& like, ReorderSubject subject, const ConvShape& shape);
Result<Problem> ReorderLike(const Problem& like, const MatmulShape& shape);

}  // namespace planreg::importer
