// The one reader of text: a file or pipe of UTF-8, or of UTF-16 with a byte-order mark, which is
// what Windows PowerShell's `>` and Excel's "Unicode Text" save. What it hands out is UTF-8.
#pragma once

#include <cstddef>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "planreg/status.h"

namespace planreg::importer {

inline constexpr size_t kMaxTextFileBytes = size_t{1} << 30;
inline constexpr size_t kMaxLineBytes = size_t{1} << 20;

// Streams lines in bounded memory. They may end in LF, CRLF or CR. Byte-order marks are dropped,
// and no-break spaces become ordinary ones.
class TextReader {
 public:
  // Also keeps a copy of the lines for TakeText, for as long as it has at most `max_kept_bytes`.
  TextReader(std::istream& input, std::string path, size_t max_kept_bytes);

  // Valid until the next call. Nothing at the end, or once status() is a failure. A line of more
  // than kMaxLineBytes may lose its start: a log's record follows whatever was left unfinished.
  std::optional<std::string_view> NextLine();
  // All lines, each ending in '\n'. Binary data and overlong lines are errors here.
  Result<std::string> TakeText();
  // In place of lines: appends some more of the text, decoded and otherwise unchanged.
  bool AppendBlock(std::string& text);

  // Until this is called, reading stops soon after kMaxTextFileBytes. It drops the kept copy.
  void ReadWithoutLimit();

  size_t line_number() const { return line_number_; }
  const Status& status() const { return status_; }

 private:
  bool ReadLines();
  void Keep(std::string_view line, size_t number);

  std::istream& input_;
  std::string path_;
  Status status_;
  size_t bytes_read_ = 0;
  bool is_limited_ = true;
  std::shared_ptr<void> from_utf16_;  // An iconv_t; null for UTF-8.
  std::string undecoded_;
  std::string lines_;
  std::string_view unread_;  // The end of `lines_`.
  std::string unfinished_;   // The start of the line after those.
  size_t line_number_ = 0;
  size_t max_kept_bytes_;
  Result<std::string> kept_ = std::string();
};

// What TextReader::TakeText gives.
Result<std::string> ReadTextFile(const std::string& path);
// For formats with a parser of their own. Only a leading byte-order mark is removed.
Result<std::string> ReadDecodedFile(const std::string& path, size_t max_bytes);

// Removes the first line from `text`, and returns it without its end.
std::string_view TakeLine(std::string_view& text);

// Removes the escapes with which `grep --color` and CI systems colour their output.
std::string WithoutColours(std::string_view text);

}  // namespace planreg::importer
