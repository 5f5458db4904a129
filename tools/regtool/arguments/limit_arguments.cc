#include "tools/regtool/arguments/limit_arguments.h"

#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/variables.h"
#include "tools/regtool/arguments/quantities.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

void LimitArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"--deterministic", &deterministic_, "", "Only kernels that repeat bit for bit"},
       {"--constant-weights", &constant_weights_, "", "Do not price reordering the weights"},
       {"--no-extrapolation", &no_extrapolation_, "",
        "Only kernels that were timed around such sizes"},
       {"--max-workspace", &max_workspace_, "SIZE",
        "The most scratch memory, such as 0 or 64MiB"}});
}

Result<Query> LimitArguments::Read() const {
  Query query{.deterministic = deterministic_,
              .constant_weights = constant_weights_,
              .refuse_extrapolated = no_extrapolation_};
  if (!max_workspace_.empty()) {
    PLANREG_ASSIGN(query.max_workspace_bytes,
                   internal::At("--max-workspace", ParseBytes(max_workspace_)));
  }
  return query;
}

void WarnOfNormalisedSizes(const Problem& problem, std::span<const Range> ranges) {
  for (const Range& range : ranges) {
    const auto variable =
        internal::FindVariable(internal::RequirementsOf(problem).signature, range.variable);
    const auto holds = [&](int64_t size) { return size >= range.low && size <= range.high; };
    for (const Dimension& given : problem.Dimensions()) {
      if (!variable || given.name != range.variable) continue;
      const auto size = static_cast<int64_t>(internal::ReadVariable(problem, variable->id));
      if (holds(size) == holds(given.size)) continue;
      PrintWarning(fmt::format("{}: the range of {} {} it, since normalising makes {} {}, not {}",
                               problem.ToString(), given.name, holds(size) ? "holds" : "misses",
                               given.name, size, given.size));
    }
  }
}

}  // namespace planreg::regtool
