#pragma once

#include <vector>

#include "lib/select/device_index.h"
#include "planreg/plan.h"

namespace planreg::internal {

struct PlanData {
  std::string_view kernel;
  std::string_view family;
  std::span<const std::byte> payload;
  uint64_t workspace_bytes = 0;
  std::vector<Parameter> parameters;
  std::vector<PlanBuffer> buffers;
  std::vector<PlanStep> steps;

  // What the family states for checking and timing its kernels.
  struct InputRange {
    size_t buffer;
    double low, high;
  };
  std::vector<InputRange> input_ranges;
  double relative_tolerance = 0;
  double absolute_tolerance = 0;

  // The lists of all steps, one after another. Steps point into them.
  std::vector<std::string_view> texts;
  std::vector<Parameter> defines;
  std::vector<PlanArgument> arguments;
  std::vector<TensorMap> tensor_maps;
  struct ListEnds {
    size_t sources, options, defines, arguments, tensor_maps;
  };
  std::vector<ListEnds> list_ends;

  const PackedPrograms* packed = nullptr;  // Where steps find their binaries.
  std::vector<uint64_t> program_ids;       // Beside the steps.

  // Working memory, kept so that resolving again allocates nothing.
  struct Binding {
    std::string_view name;  // As a manifest says it.
    int buffer;
  };
  std::vector<Binding> bindings;
  std::vector<double> values;
  std::vector<double> reorder_values;
  std::vector<double> own_values;

  void Clear();
};

// On failure the plan is left empty.
Status ResolvePlan(const DeviceIndex& index, const Problem& problem, const Candidate& candidate,
                   PlanData* plan);

}  // namespace planreg::internal

namespace planreg {

struct PlanAccess {
  static internal::PlanData& Of(const Plan& plan) { return *plan.data_; }
};

}  // namespace planreg
