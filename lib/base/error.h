#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "planreg/status.h"

namespace planreg::internal {

template <typename... Args>
Status Error(StatusCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Error(StatusCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

// The same status with "<place>: " before its message. Success passes through.
Status At(std::string_view place, const Status& status);

template <typename T>
Result<T> At(std::string_view place, Result<T> result) {
  if (!result.ok()) return At(place, result.status());
  return result;
}

// Describes errno after a failed attempt to `action` the file at `path`.
Status SystemError(std::string_view action, std::string_view path);

}  // namespace planreg::internal

#define PLANREG_TRY(expression)                                                  \
  do {                                                                           \
    if (::planreg::Status planreg_failure = (expression); !planreg_failure.ok()) \
      return planreg_failure;                                                    \
  } while (false)

#define PLANREG_JOIN_TOKENS(a, b) a##b
#define PLANREG_JOIN(a, b) PLANREG_JOIN_TOKENS(a, b)

// Evaluates a Result, and returns its status or moves its value into `target`.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PLANREG_ASSIGN(target, ...)                                                           \
  auto PLANREG_JOIN(result_, __LINE__) = (__VA_ARGS__);                                       \
  if (!PLANREG_JOIN(result_, __LINE__).ok()) return PLANREG_JOIN(result_, __LINE__).status(); \
  target = *std::move(PLANREG_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
