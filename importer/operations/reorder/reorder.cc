// A reorder is drawn as a tensor of a convolution or a matmul.
#include <algorithm>
#include <string>

#include "importer/operations/draws/draws.h"
#include "importer/operations/operation.h"
#include "lib/problem/normal.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

// Which tensors a reorder's two layouts are meant for.
enum ReorderSubject { kActivations, kWeights, kMatrices };

int DrawReorderSubject(const Problem& like, internal::Random* random) {
  // Layouts keep the spatial axes together, and the batch axes of matrices outermost.
  const std::string from = like.traits().src_layout.ToString();
  const std::string to = like.traits().dst_layout.ToString();
  const auto both_hold = [&](const char* axes) {
    const auto holds = [&](const std::string& tag) {
      return tag == "abx" || tag.find(axes) != std::string::npos;
    };
    return holds(from) && holds(to);
  };
  constexpr double kUnlikely = 0.01;
  return DrawIndex({both_hold("cde") ? 2 : kUnlikely, both_hold("def") ? 1 : kUnlikely,
                    both_hold("abcd") ? 4 : kUnlikely},
                   random);
}

Result<Problem> ReorderOfExtents(const Problem& like, const Extents& extents) {
  const Traits& traits = like.traits();
  return internal::ReorderProblem(extents, traits.src_type, traits.src_layout, traits.dst_layout);
}

Result<Problem> ReorderOfConv(const Problem& like, int subject, const ConvShape& shape) {
  if (subject == kActivations) {
    return ReorderOfExtents(like, {shape.batch, shape.in_channels, shape.depth.input,
                                   shape.height.input, shape.width.input, 1});
  }
  const int64_t groups = std::max<int64_t>(shape.groups, 1);
  return ReorderOfExtents(like, {groups, shape.out_channels / groups, shape.in_channels / groups,
                                 shape.depth.filter, shape.height.filter, shape.width.filter});
}

Result<Problem> ReorderOfMatmul(const Problem& like, const MatmulShape& shape, const Traits&) {
  Extents extents = {1, 1, 1, 1, shape.m, shape.k};
  std::copy_n(shape.src_batch.begin(), shape.batch_rank, extents.begin() + 4 - shape.batch_rank);
  return ReorderOfExtents(like, extents);
}

Result<Problem> RealisticReorder(RealisticDraw& draw) {
  draw.form = {};  // Its tags have six axes, whatever the tensor's rank.
  const int subject = DrawReorderSubject(draw.like, draw.random);
  if (subject == kMatrices) return DrawRealisticMatmul(draw, ReorderOfMatmul);
  return DrawRealisticConv(
      draw, [&](const ConvShape& shape) { return ReorderOfConv(draw.like, subject, shape); });
}

Result<Problem> RaggedReorder(RaggedDraw& draw) {
  draw.form = {};
  if (!draw.own_choice) draw.own_choice = DrawReorderSubject(draw.like, draw.random);
  if (draw.own_choice == kMatrices) return ReorderOfMatmul(draw.like, DrawRaggedMatmul(draw), {});
  return ReorderOfConv(draw.like, *draw.own_choice, DrawRaggedConv(draw));
}

}  // namespace

constinit const OperationTools kReorderTools = {
    .name = "reorder",
    .draw_realistic = RealisticBy<RealisticReorder>,
    .draw_ragged = RaggedBy<RaggedReorder>,
    .inputs = ProductInputs,
    .outputs = ProductOutputs,
    .tolerance = ProductTolerance,
    .products =
        [](const Problem&) {
          return std::vector<Product>{{"dst", "src", "", 1}};
        },
    .regime = [](const Problem& like) { return internal::TraitsExpression(like); },
    .training_size = [](const Problem&, int, bool) { return 48; }};

}  // namespace planreg::importer
