#include "importer/operations/operation.h"

#include <exception>
#include <new>

#include "importer/operations/reference.h"
#include "lib/base/error.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

constexpr OperationTools kCustomTools = {
    .draw_realistic = [](const Problem& like, const DrawLimits&,
                         internal::Random*) { return like; },
    .draw_ragged = [](const Problem& like, internal::Random*) { return like; }};

constexpr const OperationTools* kAllTools[] = {&kConvTools,   &kDeconvTools,  &kInnerProductTools,
                                               &kMatmulTools, &kReorderTools, &kBatchNormTools,
                                               &kCustomTools};
static_assert(std::size(kAllTools) == internal::kOperations.size(),
              "each operation has both tables");

Result<InputsByName> MatchInputs(const Problem& problem, const std::vector<HostTensor>& inputs) {
  InputsByName matched;
  for (const internal::TensorInfo& info : internal::TensorsOf(problem)) {
    if (!info.is_read) continue;
    const HostTensor* found = FindTensor(inputs, info.name);
    if (!found) return internal::Invalid("the input {} is missing", info.name);
    if (found->dims != EmptyTensor(info).dims ||
        std::ssize(found->values) != ElementCount(found->dims)) {
      return internal::Invalid("the input {} does not have the problem's dimensions", info.name);
    }
    matched[info.name] = found;
  }
  return matched;
}

}  // namespace

const OperationTools& ToolsFor(std::string_view name) {
  for (const OperationTools* tools : kAllTools) {
    if (tools->name == name) return *tools;
  }
  return kCustomTools;
}

bool SuitsTensorCores(const Problem& problem) {
  const Traits& traits = problem.traits();
  return ToolsFor(problem).sums != nullptr &&
         (internal::ElementBits(traits.src_type) < 32 || traits.math_mode != MathMode::kStrict);
}

Problem DrawRealistic(const Problem& like, const DrawLimits& limits, internal::Random* random) {
  return ToolsFor(like).draw_realistic(like, limits, random);
}

Problem DrawRagged(const Problem& like, internal::Random* random) {
  return ToolsFor(like).draw_ragged(like, random);
}

std::vector<HostTensor> RandomInputs(const Problem& problem, uint64_t seed) {
  const auto inputs = ToolsFor(problem).inputs;
  return inputs != nullptr ? inputs(problem, seed) : std::vector<HostTensor>();
}

Result<std::vector<HostTensor>> ReferenceOutputs(const Problem& problem,
                                                 const std::vector<HostTensor>& inputs) {
  const auto outputs = ToolsFor(problem).outputs;
  if (outputs == nullptr) {
    return internal::Error(StatusCode::kUnsupported, "there is no built-in reference for '{}'",
                           problem.operation());
  }
  try {
    PLANREG_ASSIGN(const InputsByName matched, MatchInputs(problem, inputs));
    return outputs(problem, matched);
  } catch (const std::bad_alloc&) {
    return Status(StatusCode::kOutOfMemory, "the reference does not fit in host memory");
  } catch (const std::exception& error) {
    return internal::Error(StatusCode::kUnsupported, "the reference failed: {}", error.what());
  }
}

}  // namespace planreg::importer
