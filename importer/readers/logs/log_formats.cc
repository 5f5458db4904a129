#include "importer/readers/logs/log_formats.h"

#include <algorithm>

#include "lib/base/error.h"

namespace planreg::importer {
namespace {

std::optional<LogRecord> FindBlasCommand(std::string_view line) {
  if (line.find("-bench -") == std::string_view::npos) return std::nullopt;
  for (const std::string_view name : {"rocblas-bench", "hipblas-bench", "hipblaslt-bench"}) {
    const size_t at = line.find(name);
    if (at != std::string_view::npos) return LogRecord{name, line.substr(at, name.size())};
  }
  return std::nullopt;
}

Translation RefuseBlasCommand(std::string_view /*text*/) {
  return internal::Invalid("calls in this format are not read; a TunableOp file has PyTorch's");
}

}  // namespace

constinit const LogFormat kBlasCommands = {"", FindBlasCommand, RefuseBlasCommand};

RecordFields::RecordFields(std::string_view text) : text_(text) {
  const auto* first = std::find_if(text.begin(), text.end(),
                                   [](char c) { return c == ',' || c == ';' || c == '\t'; });
  if (first != text.end()) separator_ = *first;
}

std::string_view RecordFields::Next() {
  if (!has_more()) return {};
  const size_t end = std::min(text_.find(separator_, position_), text_.size());
  std::string_view field = text_.substr(position_, end - position_);
  position_ = end + 1;
  const auto is_padding = [](char c) { return c == ' ' || c == '"' || c == '\t'; };
  while (!field.empty() && is_padding(field.front())) field.remove_prefix(1);
  while (!field.empty() && is_padding(field.back())) field.remove_suffix(1);
  return field;
}

}  // namespace planreg::importer
