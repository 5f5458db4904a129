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
  TextReader lines(file, path, can_reopen ? 0 : kMaxPipedBatchBytes);
  PLANREG_ASSIGN(std::optional<Workload> log, ReadLog(lines, path, options));
  if (log) return *std::move(log);
  PLANREG_ASSIGN(const std::string text, can_reopen ? ReadTextFile(path) : lines.TakeText());
  PLANREG_ASSIGN(const Batch batch, ReadBatch(text, path, options.defaults));
  PLANREG_ASSIGN(std::vector<WorkloadEntry> entries, ExpandBatch(batch, path));
  return Workload{std::move(entries)};
}

Result<std::vector<WorkloadEntry>> ParseProblems(std::string_view argument,
                                                 const WorkloadDefaults& defaults) {
  PLANREG_ASSIGN(const Batch batch, ReadBatch(argument, "", defaults));
  return ExpandBatch(batch, "the argument " + internal::Quoted(argument));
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
