// The formats whose records are lines among other output.
#pragma once

#include <optional>
#include <string_view>

#include "importer/readers/translation.h"

namespace planreg::importer {

inline constexpr size_t kMaxRecordBytes = 4096;

// Views into a line.
struct LogRecord {
  std::string_view operation;  // Empty for a line of the format that records no call.
  std::string_view text;       // Without times, so that repeats of a call are equal.
  bool is_execution = true;    // Otherwise it shows that a problem occurs, but not how often.
};

struct LogFormat {
  std::string_view name;  // Empty for calls that are only counted, and make no file a log.
  // The first record in the line, wherever it starts. Its text is not empty.
  std::optional<LogRecord> (*find)(std::string_view line);
  Translation (*translate)(std::string_view text);
};

extern const LogFormat kOneDnnVerboseFormat;
extern const LogFormat kMiopenDriverFormat;
extern const LogFormat kTunableOpFormat;
// The commands that rocBLAS and hipBLASLt log, often into the same file as MIOpen.
extern const LogFormat kBlasCommands;

// Steps through a record's fields. The first comma, semicolon or tab says which of them separates
// the rest, and quotes and spaces around a field are dropped: a spreadsheet may have saved it.
class RecordFields {
 public:
  explicit RecordFields(std::string_view text);

  // Empty after the last field.
  std::string_view Next();
  bool has_more() const { return position_ <= text_.size(); }
  // The text up to here, with the last separator.
  std::string_view taken() const { return text_.substr(0, position_); }

 private:
  std::string_view text_;
  char separator_ = ',';
  size_t position_ = 0;
};

}  // namespace planreg::importer
