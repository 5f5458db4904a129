#include "importer/operations/draws/draws.h"

#include <numeric>
#include <string>
#include <utility>

#include "lib/problem/operation.h"

namespace planreg::importer {
namespace {

bool SuitsEveryRank(Layout layout) {
  return layout.is_any() || layout.ToString().find('x') != std::string::npos;
}

bool IsOpenOrPlain(Layout layout) { return layout.is_any() || layout == Layout::Plain(); }

}  // namespace

DrawForm DrawFormOf(const Problem& like) {
  int src_rank = 0;
  int wei_rank = 0;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(like)) {
    if (tensor.kernel_name == "src") src_rank = tensor.rank;
    if (tensor.kernel_name == "wei") wei_rank = tensor.rank;
  }
  DrawForm form;
  const Traits& traits = like.traits();
  const auto is_free = internal::OperationOf(like).has_rows ? IsOpenOrPlain : SuitsEveryRank;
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

Layout TransposedLayout(int rank) {
  std::string tag = std::string("abcdef").substr(0, rank);
  std::swap(tag[rank - 2], tag[rank - 1]);
  return *Layout::Parse(tag);
}

}  // namespace planreg::importer
