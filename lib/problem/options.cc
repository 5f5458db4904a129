// The names of benchdnn's options.
#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/operation.h"
#include "lib/problem/text.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

constexpr std::string_view kOperationOptions =
    "dir mb alg stag wtag dtag bia-dt bia-mask strides tag flags";
// These change the problem in ways that Traits cannot hold.
constexpr std::string_view kForeignOptions = "runtime-dims-masks encoding grouped";
constexpr std::string_view kSteeringOptions =
    "allow-enum-tags-only attr-same-pd-check attr-scratchpad buffer-prefix canonical "
    "check-ref-impl cold-cache cpu-isa-hints ctx-exe ctx-init engine execution-mode fast-ref "
    "fast-ref-gpu fix-times-per-prb global-impl global-skip-impl impl inplace max-ms-per-prb "
    "mem-check memory-kind mode mode-modifier num-streams perf-template repeats-per-prb skip-impl "
    "start stream-kind summary verbose";

}  // namespace

Result<Option> ParseOption(std::string_view word) {
  const size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals).substr(word.starts_with("--") ? 2 : 0);
  std::string key = LowerCase(name);
  std::replace(key.begin(), key.end(), '_', '-');
  if (key == "cfg") key = "dt";
  const bool is_known = key.starts_with("attr-") || key == "dt" ||
                        HasWord(kOperationOptions, key) || HasWord(kForeignOptions, key) ||
                        HasWord(kSteeringOptions, key);
  if (!word.starts_with("--") || !is_known) return Invalid("unknown option {}", Quoted(word));
  if (equals == std::string_view::npos) {
    return Invalid("{} needs '=' and a value, with no spaces between", Quoted(word));
  }
  return Option{key, std::string(name), std::string(word.substr(equals + 1))};
}

bool ChangesProblem(const Option& option) { return !HasWord(kSteeringOptions, option.key); }

bool TakesOption(std::string_view operation, const Option& option) {
  return !HasWord(kOperationOptions, option.key) ||
         HasWord(OperationNamed(operation).options, option.key);
}

bool IsBuiltInOperation(std::string_view name) { return !OperationNamed(name).is_custom(); }

}  // namespace planreg::internal
