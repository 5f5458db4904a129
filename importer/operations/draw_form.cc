#include "importer/operations/draw_form.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {
namespace {

bool SuitsEveryRank(Layout layout) {
  return layout.is_any() || layout.ToString().find('x') != std::string::npos;
}

bool IsOpenOrPlain(Layout layout) { return layout.is_any() || layout == Layout::Plain(); }

Result<Problem> ReorderOfExtents(const Problem& like, const Extents& extents) {
  const Traits& traits = like.traits();
  return internal::ReorderProblem(extents, traits.src_type, traits.src_layout, traits.dst_layout);
}

}  // namespace

DrawForm DrawFormOf(const Problem& like) {
  int src_rank = 0;
  int wei_rank = 0;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(like)) {
    if (tensor.kernel_name == "src") src_rank = tensor.rank;
    if (tensor.kernel_name == "wei") wei_rank = tensor.rank;
  }
  DrawForm form;
  if (like.operation() == "reorder") return form;
  const Traits& traits = like.traits();
  const auto is_free = like.operation() == "matmul" ? IsOpenOrPlain : SuitsEveryRank;
  if (!is_free(traits.src_layout) || !is_free(traits.wei_layout) || !is_free(traits.dst_layout)) {
    form.fixed_rank = src_rank - 2;
  }
  if (!IsOpenOrPlain(traits.wei_layout)) {
    form.needs_groups = wei_rank > src_rank;
    form.forbids_groups = !form.needs_groups;
  }
  return form;
}

int DrawIndex(std::initializer_list<double> weights, internal::Random* random) {
  double left = random->Uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  int index = 0;
  for (; index + 1 < std::ssize(weights); ++index) {
    left -= weights.begin()[index];
    if (left < 0) break;
  }
  return index;
}

Result<Problem> ConvLike(const Problem& like, ConvShape shape) {
  if (like.operation() == "conv") return Problem::Conv(shape, like.traits());
  std::swap(shape.in_channels, shape.out_channels);
  for (ConvAxis* axis : {&shape.depth, &shape.height, &shape.width}) {
    if (axis->output != 0) std::swap(axis->input, axis->output);
  }
  return Problem::Deconv(shape, like.traits());
}

Layout TransposedLayout(int rank) {
  std::string tag = std::string("abcdef").substr(0, rank);
  std::swap(tag[rank - 2], tag[rank - 1]);
  return *Layout::Parse(tag);
}

ReorderSubject DrawReorderSubject(const Problem& like, internal::Random* random) {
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
  return static_cast<ReorderSubject>(
      DrawIndex({both_hold("cde") ? 2 : kUnlikely, both_hold("def") ? 1 : kUnlikely,
                 both_hold("abcd") ? 4 : kUnlikely},
                random));
}

Result<Problem> ReorderLike(const Problem& like, ReorderSubject subject, const ConvShape& shape) {
  if (subject == ReorderSubject::kActivations) {
    return ReorderOfExtents(like, {shape.batch, shape.in_channels, shape.depth.input,
                                   shape.height.input, shape.width.input, 1});
  }
  const int64_t groups = std::max<int64_t>(shape.groups, 1);
  return ReorderOfExtents(like, {groups, shape.out_channels / groups, shape.in_channels / groups,
                                 shape.depth.filter, shape.height.filter, shape.width.filter});
}

Result<Problem> ReorderLike(const Problem& like, const MatmulShape& shape) {
  Extents extents = {1, 1, 1, 1, shape.m, shape.k};
  std::copy_n(shape.src_batch.begin(), shape.batch_rank, extents.begin() + 4 - shape.batch_rank);
  return ReorderOfExtents(like, extents);
}

}  // namespace planreg::importer
