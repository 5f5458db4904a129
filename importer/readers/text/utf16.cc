#include "importer/readers/text/utf16.h"

#include <cerrno>
#include <cstdint>

#include "lib/base/error.h"

namespace planreg::importer {

bool StartsAsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

Utf16Decoder::~Utf16Decoder() {
  if (is_open()) iconv_close(converter_);
}

bool Utf16Decoder::is_open() const { return reinterpret_cast<intptr_t>(converter_) != -1; }

std::optional<std::string> Utf16Decoder::Decode(std::string_view block) {
  if (!is_open()) return std::nullopt;
  pending_ += block;
  std::string text(pending_.size() / 2 * 3, '\0');  // Two bytes become three at most.
  char* from = pending_.data();
  char* to = text.data();
  size_t unread = pending_.size(), room = text.size();
  if (iconv(converter_, &from, &unread, &to, &room) == SIZE_MAX && errno == EILSEQ) {
    return std::nullopt;
  }
  pending_.erase(0, pending_.size() - unread);
  text.resize(text.size() - room);
  return text;
}

Result<std::string> DecodeIfUtf16(std::string bytes, std::string_view path) {
  if (!StartsAsUtf16(bytes)) return bytes;
  Utf16Decoder decoder;
  std::optional<std::string> text = decoder.Decode(bytes);
  if (!text || decoder.is_inside_character()) {
    return internal::Invalid("{}: this starts as UTF-16, but is damaged or cut short", path);
  }
  return *std::move(text);
}

}  // namespace planreg::importer
