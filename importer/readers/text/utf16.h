// UTF-16 with a byte-order mark, which is what Windows PowerShell's `>` and Excel's "Unicode Text"
// save.
#pragma once

#include <iconv.h>

#include <optional>
#include <string>
#include <string_view>

#include "planreg/status.h"

namespace planreg::importer {

bool StartsAsUtf16(std::string_view bytes);

// Turns one text into UTF-8, a block at a time.
class Utf16Decoder {
 public:
  Utf16Decoder() : converter_(iconv_open("UTF-8", "UTF-16")) {}
  ~Utf16Decoder();
  Utf16Decoder(const Utf16Decoder&) = delete;
  Utf16Decoder& operator=(const Utf16Decoder&) = delete;

  // A block may end inside a character. On failure errno has the cause.
  std::optional<std::string> Decode(std::string_view block);
  bool is_inside_character() const { return !pending_.empty(); }

 private:
  bool is_open() const;

  iconv_t converter_;
  std::string pending_;
};

// Any other text passes through unchanged.
Result<std::string> DecodeIfUtf16(std::string bytes, std::string_view path);

}  // namespace planreg::importer
