// The table that says how an operation's kernels are drawn for, checked and tuned. Code outside an
// operation's folder asks this table. docs/internals/architecture.md shows how to add one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "importer/operations/draw.h"
#include "importer/operations/products.h"
#include "importer/operations/tensors/host_tensor.h"

namespace planreg::importer {

// A size on which the choice of a kernel depends, for the axes of a chart.
struct ShapeMeasure {
  std::string_view title;
  double (*read)(const Problem& problem);
};

extern const ShapeMeasure kResultElements, kSumLength;  // Of a product.

struct OperationTools {
  std::string_view name;     // As in the library's table.
  std::string_view example;  // A descriptor, to carry the traits of a build with no workload.

  // See draw.h.
  Problem (*draw_realistic)(const Problem& like, const DrawLimits& limits, internal::Random*);
  Problem (*draw_ragged)(const Problem& like, internal::Random*);

  // See host_tensor.h and reference.h. An operation that sums products gives `products` and `sums`,
  // and takes the other three from SummingProducts. Without `outputs` there is no built-in
  // reference.
  std::vector<HostTensor> (*inputs)(const Problem& problem, uint64_t seed) = nullptr;
  Result<std::vector<HostTensor>> (*outputs)(const Problem&, const InputsByName&) = nullptr;
  Tolerance (*tolerance)(const Problem& problem, std::string_view output) = nullptr;
  // The main output, which scales, bias and post-ops apply to, comes first.
  std::vector<Product> (*products)(const Problem& problem) = nullptr;
  // Fills `result`, which holds zeros and whose name says which product is meant.
  Status (*sums)(const Problem&, const HostTensor& a, const HostTensor& b,
                 HostTensor* result) = nullptr;

  // Traits beyond those of a build, on which its kernels are checked too.
  std::vector<TraitChange> (*trait_changes)(const Traits& traits) = nullptr;
  // The layouts of src that need kernels of their own. Without it, layouts are left open.
  std::vector<Layout> (*tuned_layouts)(const Traits& traits) = nullptr;
  // Timings with one set of traits stand for those with another only in the same regime.
  std::string (*regime)(const Problem& like) = [](const Problem&) { return std::string(); };
  // Traits that skip a part of the work, so that a model can tell what the part costs.
  Traits (*simpler_traits)(const Problem& like) = nullptr;
  // How many problems train a family, where `usual` would for most operations.
  int (*training_size)(const Problem& like, int usual, bool is_analytic_on_gpu) = nullptr;
  // Its shapes would teach a model nothing about the other operations of its bucket.
  bool trains_last = false;
  // Of a tensor that other problems of its bucket may need reordered.
  DataType extra_reordered_type = DataType::kNone;

  const ShapeMeasure* chart_x = nullptr;
  const ShapeMeasure* chart_y = nullptr;
};

// The table, with the entries that are the same for all operations that sum products.
constexpr OperationTools SummingProducts(OperationTools tools) {
  tools.inputs = ProductInputs;
  tools.outputs = ProductOutputs;
  tools.tolerance = ProductTolerance;
  tools.trait_changes = EpilogueChanges;
  tools.chart_x = &kResultElements;
  tools.chart_y = &kSumLength;
  return tools;
}

extern const OperationTools kConvTools, kDeconvTools, kInnerProductTools, kMatmulTools,
    kReorderTools, kBatchNormTools;

// A name that is not built in gets the table of custom operations, whose families supply the rest.
const OperationTools& ToolsFor(std::string_view name);
inline const OperationTools& ToolsFor(const Problem& problem) {
  return ToolsFor(problem.operation());
}

}  // namespace planreg::importer
