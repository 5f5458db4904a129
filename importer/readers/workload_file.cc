#include "importer/readers/workload_file.h"

#include <filesystem>
#include <fstream>

#include "importer/readers/logs/log_reader.h"
#include "importer/readers/onnx/onnx_workload.h"
#include "importer/readers/tally.h"
#include "importer/readers/text/line_reader.h"
#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// A pipe cannot be read twice, so this much of it is kept in case it proves not to be a log.
constexpr size_t kMaxPipedBatchBytes = size_t{64} << 20;

// A model starts with the protobuf tag of `ir_version`, which is no character of any text.
constexpr int kFirstByteOfOnnx = 0x08;

Result<Workload> AsWorkload(Result<std::vector<WorkloadEntry>> entries) {
  if (!entries.ok()) return entries.status();
  return Workload{*std::move(entries)};
}

}  // namespace

Result<Workload> ReadWorkloadFile(const std::string& path, const WorkloadOptions& options) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return internal::SystemError("open", path);
  const int first_byte = file.peek();
  if (file.bad()) return internal::SystemError("read", path);
  if (first_byte == kFirstByteOfOnnx || internal::LowerCase(path).ends_with(".onnx")) {
    return ReadOnnxWorkload(file, path, options);
  }

  std::error_code ignored;
  const bool can_reopen = std::filesystem::is_regular_file(path, ignored);
  LineReader lines(file, can_reopen ? 0 : kMaxPipedBatchBytes);
  PLANREG_ASSIGN(std::optional<Workload> log, ReadLog(lines, path, options));
  if (log) return *std::move(log);
  if (can_reopen) return AsWorkload(ReadWorkload(path, options.defaults));
  if (lines.bytes_read() > kMaxPipedBatchBytes) {
    return internal::Error(StatusCode::kLimitExceeded,
                           "{}: a pipe may hold 64 MiB at most, unless it is a log", path);
  }
  PLANREG_ASSIGN(const std::string text, CleanText(lines.TakeKeptText(), path));
  return AsWorkload(ReadWorkloadText(text, path, options.defaults));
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
