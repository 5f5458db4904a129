// What a caller asks a Selector, and what it answers. Views in answers live as long as the
// selector.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/configuration.h"
#include "planreg/status.h"

namespace planreg {

struct Parameter {
  std::string_view name = {};
  double value = 0;
};

// Both ends are included. `variable` is any variable of docs/reference/expressions.md, such as "mb"
// or "n".
struct Range {
  std::string_view variable = {};
  int64_t low = 0;
  int64_t high = std::numeric_limits<int64_t>::max();
};

// Rules out a kernel, or a whole family, for problems inside all the ranges.
struct Ban {
  std::string_view kernel = {};
  std::span<const Range> where = {};
};

enum class Scope : uint8_t {
  kActive = 0,      // What pruning kept.
  kTimed = 1,       // Also what it set aside.
  kEnumerated = 2,  // Also kernels that were never checked or timed. For tuning tools.
};

struct Query {
  uint64_t max_workspace_bytes = std::numeric_limits<uint64_t>::max();
  bool deterministic = false;     // The problem's own trait has the same effect.
  bool constant_weights = false;  // Weights are reordered once, so that is not priced.
  bool model_only = false;        // Passes over pins and measured results.
  Scope scope = Scope::kActive;
  std::span<const Ban> bans = {};
  // Overrides. Either reaches pruned kernels too. One that cannot apply is reported in
  // Selection::ignored, and the ranking goes on without it.
  std::string_view kernel = {};                // This kernel comes first.
  std::span<const Parameter> parameters = {};  // Only kernels with these values are ranked.
  // More of those. Names match in any case. A text also matches the number or boolean it spells.
  std::span<const TypedParameter> typed_parameters = {};
  bool refuse_extrapolated = false;  // Leaves out the candidates that would be kExtrapolated.
};

enum class Source : uint8_t {
  kPinned = 0,  // By the registry, or by Query::kernel.
  kMeasured = 1,
  kModelled = 2,
  kExtrapolated = 3,  // Modelled, outside the sizes that the model was fitted on.
};

std::string_view ToString(Source source);

struct Candidate {
  std::string_view kernel;
  double time_ns = 0;  // Device time of the whole plan; infinite for a kernel with no timings.
  uint64_t workspace_bytes = 0;
  Source source = Source::kModelled;
  uint32_t handle = 0;  // For Selector::Resolve.
};

// Overrides that could not apply.
struct Ignored {
  bool kernel = false;
  bool parameters = false;  // Some, or all. Each is kept if a kernel has it and those kept before.
  bool pin = false;
  bool ban = false;  // It names no kernel or family here, or one of its ranges no variable.

  bool any() const { return kernel || parameters || pin || ban; }
};

struct [[nodiscard]] Selection {
  StatusCode code = StatusCode::kOk;  // Or kNothingFits; kInvalidArgument for an empty span.
  size_t count = 0;                   // Candidates written, best first.
  Ignored ignored;
  std::string_view reason;  // Why nothing fits, in brief. Selector::Explain has the details.

  bool ok() const { return code == StatusCode::kOk; }
};

// Which kernels to time next on a problem.
struct [[nodiscard]] Advice {
  Selection selection;  // Its count is that of the kernels worth timing: 0 if the model is sure.
  // The share of speed that the first pick is expected to lose to the best kernel, from 0 to 1.
  float expected_loss = 0;
  bool is_sure = false;  // Whether that loss is too small to be worth a timing.
};

struct KernelExplanation {
  std::string_view kernel;
  std::string_view family;
  std::string_view state;  // "active", "inactive", "untimed" or "rejected".
  std::vector<Parameter> parameters;
  std::string obstacle;  // The req that failed or the limit that rules it out; empty if it fits.

  // The rest is filled in if it fits.
  std::vector<Parameter> terms_ns;  // The parts of modelled_ns, reorders and correction included.
  double modelled_ns = 0;
  double measured_ns = 0;        // 0 if it was not timed on this problem.
  std::vector<Parameter> facts;  // Padded sizes, grid, thread and wave utilisation.

  Configuration configuration;  // Whether it fits or not.
};

struct Explanation {
  std::vector<KernelExplanation> kernels;  // The pick, the others that fit by time, the rest.
  std::vector<std::string> notes;          // What became of each override, and the device's state.
  std::string reason;                      // Why nothing fits; empty if something does.
};

}  // namespace planreg
