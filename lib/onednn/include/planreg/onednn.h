// Lets a registry from `regtool build --backend onednn` choose among oneDNN's implementations and
// layouts. Optional and header-only, for oneDNN 2.6 and 3.x. It covers convolution, deconvolution,
// inner product and matmul. Any thread may call it, and no dnnl::error leaves it.
#pragma once

#include "planreg/onednn_detail.h"
#include "planreg/selector.h"

namespace planreg::onednn {

// The tensors that were described with format_tag::any, which a descriptor no longer shows.
enum class Open : uint8_t { kAll = 0, kWeights = 1, kNone = 2 };

// What a build records as the driver. Implementations and their names change between versions.
inline std::string Version() {
  const dnnl_version_t& version = *dnnl_version();
  return "oneDNN " + std::to_string(version.major) + '.' + std::to_string(version.minor) + '.' +
         std::to_string(version.patch);
}

// oneDNN does not report scales and zero points, so they come from `extra`, as does the demand for
// determinism. kUnsupported names what a Problem cannot hold.
inline Result<Problem> ProblemOf(const dnnl::primitive_desc& description, Open open = Open::kAll,
                                 Traits extra = {}) try {
  const Result<detail::Operation> op = detail::OperationOf(description);
  if (!op.ok()) return op.status();
  Status status = detail::ReadTraits(*op, &extra);
  const auto read_layout = [&](const detail::Desc& tensor, bool is_open) {
    const Result<Layout> layout = is_open ? Layout() : detail::LayoutOf(tensor);
    if (!layout.ok()) status = layout.status();
    return layout.ok() ? *layout : Layout();
  };
  extra.src_layout = read_layout(op->src, open == Open::kAll);
  extra.wei_layout = read_layout(op->wei, open != Open::kNone);
  extra.dst_layout = read_layout(op->dst, open == Open::kAll);
  return status.ok() ? detail::MakeProblem(*op, extra) : status;
} catch (const dnnl::error& error) {
  return Status(StatusCode::kInvalidArgument, error.what());
}

// `description` again, with its attributes, as the named kernel. `problem` is its ProblemOf.
// kNothingFits if oneDNN does not offer that kernel for it.
inline Result<dnnl::primitive_desc> Describe(const dnnl::primitive_desc& description,
                                             const Problem& problem, std::string_view kernel) try {
  Result<detail::Operation> op = detail::OperationOf(description);
  if (!op.ok()) return op.status();
  if (problem.traits().src_layout.is_any()) op->src = detail::Opened(op->src);
  if (problem.traits().wei_layout.is_any()) op->wei = detail::Opened(op->wei);
  if (problem.traits().dst_layout.is_any()) op->dst = detail::Opened(op->dst);
  if (const auto found = detail::FindKernel(*op, kernel)) return *found;
  return Status(StatusCode::kNothingFits,
                "oneDNN does not offer " + std::string(kernel) + " for " + problem.ToString());
} catch (const dnnl::error& error) {
  return Status(StatusCode::kInvalidArgument, error.what());
}

struct Choice {
  // Its layouts may differ from those that were given. Reorder where they do: the pick's time
  // includes that.
  dnnl::primitive_desc description;
  std::string_view kernel;  // Lives as long as the selector. Empty for oneDNN's own choice.
};

// The best kernel that oneDNN offers for the problem, or else `description` as it is. A pinned or
// measured kernel is taken at its word. A modelled one must promise to save a fifth of the time of
// oneDNN's own choice, and an extrapolated one is passed over.
inline Choice Choose(const Selector& selector, const dnnl::primitive_desc& description,
                     const Problem& problem, const Query& query = {}) {
  std::array<Candidate, 64> list;
  const std::span<const Candidate> ranked(list.data(), selector.Select(problem, list, query).count);
  if (!description) return {description, {}};
  const std::string own_name = std::string(description.impl_info_str()) + "/given";
  const auto own = std::find_if(ranked.begin(), ranked.end(), [&](const Candidate& candidate) {
    return candidate.kernel.starts_with(own_name);
  });
  for (auto candidate = ranked.begin(); candidate != own; ++candidate) {
    const bool promises_enough = own != ranked.end() && candidate->time_ns < 0.8 * own->time_ns;
    if (candidate->source == Source::kExtrapolated ||
        (candidate->source == Source::kModelled && !promises_enough)) {
      continue;
    }
    const Result<dnnl::primitive_desc> offer = Describe(description, problem, candidate->kernel);
    if (offer.ok()) return {*offer, candidate->kernel};
  }
  return {description, {}};
}

}  // namespace planreg::onednn
