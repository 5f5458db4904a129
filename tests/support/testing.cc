#include "tests/support/testing.h"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>

namespace planreg::testing {

void RequireOk(const Status& status) {
  INFO(status.message());
  REQUIRE(status.ok());
}

void CheckError(const Status& status, StatusCode code, std::string_view message_part) {
  INFO("message: " << status.message() << "\nexpected part: " << message_part);
  CHECK(status.code() == code);
  CHECK(status.message().find(message_part) != std::string::npos);
}

void ReportSkip(std::string_view reason) { std::cout << "SKIPPED: " << reason << std::endl; }

std::optional<std::filesystem::path> SharedData(std::string_view relative_path) {
  auto path = std::filesystem::path(PLANREG_SOURCE_DIR) / "../shared/data" / relative_path;
  if (std::filesystem::exists(path)) return path;
  ReportSkip("no reference data at " + path.string());
  return std::nullopt;
}

TempFolder::TempFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "planreg-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::Write(std::string_view name, std::string_view contents) const {
  const std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

}  // namespace planreg::testing
