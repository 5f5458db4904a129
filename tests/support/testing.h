#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
using Catch::Approx;
using Catch::Matchers::ContainsSubstring;
#else
#include <catch2/catch.hpp>
inline auto ContainsSubstring(const std::string& part) { return Catch::Contains(part); }
#endif

#include "planreg/status.h"

namespace planreg::testing {

// The result's value; fails the test with the status message if there is none.
template <typename T>
T Value(Result<T> result) {
  if (!result.ok()) FAIL(result.status().message());
  return *std::move(result);
}

void RequireOk(const Status& status);
void CheckError(const Status& status, StatusCode code, std::string_view message_part);

// A file of the reference data set, which lies beside the checkout. Where it is absent, this
// prints that the test is skipped and returns nothing. Such a test must be tagged [shared].
std::optional<std::filesystem::path> SharedData(std::string_view relative_path);
void ReportSkip(std::string_view reason);

// A fresh folder that is removed, with its contents, on destruction.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }
  // Creates the file, with any folders above it, and returns its path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

std::string ReadFile(const std::filesystem::path& path);

}  // namespace planreg::testing
