#include "importer/readers/benchdnn/name_pattern.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// The engine copies what a repeat applies to, so repeats of repeats multiply. It can recurse
// without end on a back-reference.
bool IsTamePattern(const std::string& pattern) {
  double copies = 1;
  for (size_t i = 1; i < pattern.size(); ++i) {
    const char previous = pattern[i - 1];
    if (previous == '\\' && internal::IsDigit(pattern[i])) return false;
    if (std::strchr(")*+?}", previous) && std::strchr("*+?{", pattern[i])) copies *= 2;
    if (previous == '{' || previous == ',') copies *= std::max(1L, std::atol(&pattern[i]));
  }
  return copies <= 256;
}

}  // namespace

// POSIX's engine, because std::regex overflows the stack on long input.
Result<std::shared_ptr<regex_t>> CompilePattern(const std::string& pattern) {
  constexpr size_t kLongest = 1024;
  if (pattern.size() > kLongest) {
    return internal::Error(StatusCode::kLimitExceeded, "--match takes {} characters at most",
                           kLongest);
  }
  if (!IsTamePattern(pattern)) {
    return internal::Error(
        StatusCode::kLimitExceeded,
        "--match takes no back-references, and repeats that multiply to 256 at most");
  }
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
    char reason[128];
    regerror(error, compiled.get(), reason, sizeof(reason));
    return internal::Invalid("--match={}: {}", internal::Quoted(pattern), std::string_view(reason));
  }
  return std::shared_ptr<regex_t>(compiled.release(), [](regex_t* regex) {
    regfree(regex);
    delete regex;
  });
}

}  // namespace planreg::importer
