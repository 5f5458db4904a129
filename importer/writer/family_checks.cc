#include "importer/writer/family_checks.h"

#include <algorithm>
#include <set>

#include "importer/writer/label.h"
#include "lib/base/error.h"
#include "lib/expr/compiler.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

Result<std::string> SignatureOf(const FamilySpec& spec) {
  const std::string& operation = spec.operation;
  if (const Operation& built_in = OperationNamed(operation); !built_in.is_custom()) {
    if (built_in.signature != operation) {
      return Invalid("operation: {} is served by families for {}, whose `form` tells it", operation,
                     built_in.signature);
    }
    if (spec.dimensions.empty() && spec.tensors.empty()) return operation;
    return Invalid("{} has its own dimensions and tensors", operation);
  }
  if (spec.dimensions.empty() || spec.tensors.empty()) {
    return Invalid("operation: '{}' is not built in, so it needs dimensions and tensors",
                   operation);
  }
  std::vector<Dimension> dimensions;
  dimensions.reserve(spec.dimensions.size());
  for (const std::string& name : spec.dimensions) dimensions.push_back({name, 1});
  PLANREG_ASSIGN(const Problem example, Problem::Custom(operation, dimensions, {}));
  return std::string(RequirementsOf(example).signature);
}

Result<std::set<std::string>> BufferNames(const FamilySpec& spec) {
  std::set<std::string> names;
  for (const std::string_view name : SplitWords(OperationNamed(spec.operation).tensor_names)) {
    names.emplace(name);
  }
  std::vector<std::string> declared;
  for (const TensorSpec& tensor : spec.tensors) {
    if (tensor.shape.size() > kMaxRank) {
      return Invalid("tensor {} has more than {} dimensions", tensor.name, kMaxRank);
    }
    if (!tensor.range.empty() && (tensor.range.size() != 2 || tensor.role == BufferRole::kOutput)) {
      return Invalid("tensor {}: a range is [lowest, highest], for a tensor that is read",
                     tensor.name);
    }
    declared.push_back(tensor.name);
  }
  for (const NamedExpression& scratch : spec.scratch) declared.push_back(scratch.name);
  for (const std::string& name : declared) {
    if (!IsIdentifier(name) || !names.insert(name).second) {
      return Invalid("the buffer name '{}' is malformed or taken", name);
    }
  }
  return names;
}

Status CheckStep(const FamilySpec& family, const std::set<std::string>& buffers,
                 const StepSpec& step) {
  if (step.kernel.empty() == step.zero.empty()) return Invalid("it needs either kernel or zero");
  if (!step.zero.empty()) {
    return buffers.contains(step.zero) ? Status() : Invalid("unknown buffer '{}'", step.zero);
  }
  if (step.global.empty() || step.global.size() > 3 || step.local.size() != step.global.size()) {
    return Invalid("global and local need the same number of sizes, from 1 to 3");
  }
  if (step.sources.empty()) return Invalid("it has no sources");
  for (const std::string& name : step.sources) {
    if (std::none_of(family.sources.begin(), family.sources.end(),
                     [&](const SourceFile& file) { return file.name == name; })) {
      return Invalid("unknown source '{}'", name);
    }
  }
  for (const SettingSpec& define : step.defines) {
    if (!IsIdentifier(define.name))
      return Invalid("defines: '{}' is not a macro name", define.name);
  }
  for (const SettingSpec& argument : step.arguments) {
    const bool names_buffer = argument.kind == PlanArgument::Kind::kBuffer ||
                              argument.kind == PlanArgument::Kind::kTensorMap;
    if (names_buffer && !buffers.contains(argument.name)) {
      return Invalid("args: unknown buffer '{}'; a number starts with int, uint, long or float",
                     argument.name);
    }
  }
  if (family.api != Api::kCuda && (step.shared_bytes != "0" || !step.cluster.empty() ||
                                   step.dependent_launch != "0" || !family.tensor_maps.empty())) {
    return Invalid("shared_bytes, cluster, dependent_launch and tensor maps need api = \"cuda\"");
  }
  return {};
}

Status CheckLabel(const FamilySpec& spec) {
  // No field is likely to be left out for this value, so every prefix is seen.
  const std::vector<double> values(spec.parameters.size(), 987654321);
  const std::optional<std::string> filled = FillLabel(spec.label, spec.parameters, values);
  if (filled && IsIdentifier("_" + *filled)) return {};
  return Invalid("label: \"{}\" may hold only letters, digits, _ and {{parameter}}", spec.label);
}

}  // namespace

Result<std::string> CheckFamilySpec(const FamilySpec& spec) {
  if (!IsIdentifier(spec.name)) return Invalid("name: '{}' is not a valid name", spec.name);
  PLANREG_ASSIGN(std::string signature, SignatureOf(spec));
  PLANREG_TRY(CheckLabel(spec));
  PLANREG_ASSIGN(const std::set<std::string> buffers, BufferNames(spec));
  if (!spec.tolerance.empty() && spec.tolerance.size() != 2)
    return Invalid("tolerance: expected a relative and an absolute one");
  if (spec.steps.empty()) return Invalid("it has no steps");
  for (const StepSpec& step : spec.steps) {
    PLANREG_TRY(At("step " + step.kernel + step.zero, CheckStep(spec, buffers, step)));
  }
  return signature;
}

}  // namespace planreg::internal
