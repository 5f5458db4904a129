// What the tests of models and logs share.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "importer/readers/workload.h"
#include "lib/problem/text.h"
#include "tests/support/testing.h"

namespace planreg::testing {

using CountedTexts = std::vector<std::pair<int64_t, std::string>>;

inline Result<importer::Workload> ReadContents(std::string_view contents,
                                               const importer::WorkloadOptions& options = {}) {
  const TempFolder folder;
  return importer::ReadWorkloadFile(folder.Write("w", contents), options);
}

inline std::string CasePath(std::string_view name) {
  return std::string(PLANREG_SOURCE_DIR "/tests/importer/readers/cases/").append(name);
}

inline importer::Workload ReadCase(std::string_view name,
                                   const importer::WorkloadOptions& options = {}) {
  return Value(importer::ReadWorkloadFile(CasePath(name), options));
}

// The expected problems need not be in canonical form.
inline void CheckProblems(const importer::Workload& workload, const CountedTexts& expected) {
  std::string found;
  std::string wanted;
  for (const importer::WorkloadEntry& entry : workload.entries) {
    found += std::to_string(entry.count) + ' ' + entry.text + '\n';
  }
  for (const auto& [count, text] : expected) {
    wanted += std::to_string(count) + ' ' + Value(internal::ParseProblem(text)).ToString() + '\n';
  }
  CHECK(found == wanted);
}

inline void CheckReads(std::string_view contents, const CountedTexts& expected,
                       const importer::WorkloadOptions& options = {}) {
  INFO(contents);
  CheckProblems(Value(ReadContents(contents, options)), expected);
}

inline void CheckReportHas(const importer::Workload& workload, std::string_view part) {
  std::string report;
  for (const std::string& line : workload.report) report += line + '\n';
  INFO(report << "should have: " << part);
  CHECK(report.find(part) != std::string::npos);
}

// For a file whose only call or layer cannot be read.
inline void CheckOnlySkips(std::string_view contents, std::string_view reason) {
  CheckError(ReadContents(contents).status(), StatusCode::kInvalidArgument, reason);
}

}  // namespace planreg::testing
