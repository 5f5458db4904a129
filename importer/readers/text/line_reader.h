#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "importer/readers/text/text_file.h"
#include "importer/readers/text/utf16.h"

namespace planreg::importer {

// Streams the lines of a text of any size in bounded memory, as UTF-8. Lines end in LF, CRLF or CR.
class LineReader {
 public:
  // Also keeps a copy of the text, for as long as it has at most `max_kept_bytes`.
  LineReader(std::istream& input, size_t max_kept_bytes)
      : input_(input), max_kept_bytes_(max_kept_bytes) {}

  // Valid until the next call; nothing at the end. A line of more than kMaxLineBytes may lose its
  // start: a log's record follows whatever the application left unfinished.
  std::optional<std::string_view> Next();

  size_t line_number() const { return line_number_; }
  size_t bytes_read() const { return bytes_read_; }
  bool has_failed() const { return input_.bad(); }

  std::string TakeKeptText() { return std::exchange(kept_, {}); }

  // Until this is called, reading ends soon after kMaxTextFileBytes. It drops the kept text.
  void ReadWithoutLimit() {
    max_bytes_ = SIZE_MAX;
    max_kept_bytes_ = 0;
    TakeKeptText();
  }

 private:
  bool ReadBlock();
  void DecodeBlock();

  std::istream& input_;
  size_t max_kept_bytes_;
  size_t max_bytes_ = kMaxTextFileBytes;
  std::optional<Utf16Decoder> decoder_;
  std::string kept_;
  std::string buffer_;
  size_t line_start_ = 0;  // These two are offsets into the buffer.
  size_t scanned_ = 0;
  bool follows_return_ = false;
  size_t line_number_ = 0;
  size_t bytes_read_ = 0;
};

}  // namespace planreg::importer
