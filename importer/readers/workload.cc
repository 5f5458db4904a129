#include "importer/readers/workload.h"

#include <filesystem>
#include <fstream>

#include "importer/readers/benchdnn/batch_file.h"
#include "importer/readers/logs/log_reader.h"
#include "importer/readers/onnx/onnx_workload.h"
#include "importer/readers/tally.h"
#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// A pipe cannot be read twice, so this much of it is kept in case it proves not to be a log.
constexpr size_t kMaxPipedBatchBytes = size_t{64} << 20;

// A model starts with the protobuf tag of `ir_version`, which is no character of any text.
constexpr int kFirstByteOfOnnx = 0x08;

constexpr std::string_view kKnownFormats =
    "A workload is a list of problems, a benchdnn batch file or benchdnn commands, an ONNX model, "
    "an ONEDNN_VERBOSE log, MIOpenDriver commands or a TunableOp file.";

}  // namespace

Status Workload::Collect() {
  return stream([&](WorkloadEntry&& entry) {
    entries.push_back(std::move(entry));
    return Status();
  });
}

Result<Workload> OpenWorkloadFile(const std::string& path, const WorkloadOptions& options) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return internal::SystemError("open", path);
  const int first_byte = file.peek();
  if (file.bad()) return internal::SystemError("read", path);
  if (first_byte == kFirstByteOfOnnx || internal::LowerCase(path).ends_with(".onnx")) {
    return ReadOnnxWorkload(file, path, options);
  }

  std::error_code ignored;
  const bool can_reopen = std::filesystem::is_regular_file(path, ignored);
  TextReader lines(file, path, can_reopen ? 0 : kMaxPipedBatchBytes);
  PLANREG_ASSIGN(std::optional<Workload> log, ReadLog(lines, path, options));
  if (log) return *std::move(log);
  Result<std::string> text = can_reopen ? ReadTextFile(path) : lines.TakeText();
  if (text.status().code() == StatusCode::kInvalidArgument) {
    return internal::Invalid("{}\n{}", text.status().message(), kKnownFormats);
  }
  PLANREG_TRY(text.status());
  if (text->find('\x1b') != std::string::npos) *text = WithoutColours(*text);
  if (!ResemblesBatch(*text, options.defaults)) {
    return internal::Invalid("{}: this file is in no known format\n{}", path, kKnownFormats);
  }
  return OpenBatch(*text, path, options.defaults);
}

Result<Workload> ReadWorkloadFile(const std::string& path, const WorkloadOptions& options) {
  PLANREG_ASSIGN(Workload workload, OpenWorkloadFile(path, options));
  PLANREG_TRY(workload.Collect());
  return workload;
}

Result<std::vector<WorkloadEntry>> ParseProblems(std::string_view argument,
                                                 const WorkloadDefaults& defaults) {
  PLANREG_ASSIGN(Workload workload, OpenBatch(argument, "", defaults));
  PLANREG_TRY(workload.Collect());
  return std::move(workload.entries);
}

Result<DimensionLists> ParseDimensionLists(const std::vector<std::string>& arguments) {
  DimensionLists lists;
  for (const std::string_view argument : arguments) {
    const std::string place = "--dim " + internal::Quoted(argument);
    const size_t equals = argument.rfind('=');
    const std::string name(internal::TrimSpace(argument.substr(0, equals)));
    if (equals == std::string_view::npos || name.empty()) {
      return internal::Invalid("{}: expected a name and its sizes, as in batch=1,8", place);
    }
    if (lists.contains(name)) {
      return internal::Invalid("{}: the name is given twice; list its sizes with commas", place);
    }
    PLANREG_ASSIGN(lists[name], internal::At(place, ParseSizeList(argument.substr(equals + 1))));
  }
  return lists;
}

}  // namespace planreg::importer
