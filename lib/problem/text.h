// Problems as text, for readers that need more than Problem::Parse gives.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/problem.h"

namespace planreg::internal {

struct Option {
  std::string key;   // One for all spellings of a setting: "dt" for --dt, --DT and --cfg.
  std::string name;  // As written, without the dashes.
  std::string value;
};

// Reads "--name=value". An unknown name is an error, unless it starts with "attr-".
Result<Option> ParseOption(std::string_view word);

// False for options that only steer benchdnn, such as --mode and --engine.
bool ChangesProblem(const Option& option);

// Whether the operation takes the option. Matmul has no --dir, for example.
bool TakesOption(std::string_view operation, const Option& option);

// conv, deconv, ip, matmul, bnorm and reorder.
bool IsBuiltInOperation(std::string_view name);

struct ParsedProblem {
  Problem problem;    // Without the unsupported options.
  std::string name;   // Without its quotes and count.
  int64_t count = 1;  // The `*N` at the end of the name.
  std::vector<Option> unsupported;
  Status refusal;  // ok, or kUnsupported naming each of those options and the reason.

  // The problem's text, with the unsupported options as they were written.
  std::string ToString() const;
};

// Each option holds one value, not a comma list. An empty value is the default; the last of a key
// counts. The descriptor of a custom operation may be several words, each "name=value".
Result<ParsedProblem> ParseProblem(std::string_view operation, std::span<const Option> options,
                                   std::string_view descriptor);
Result<ParsedProblem> ParseProblem(std::string_view text);

}  // namespace planreg::internal
