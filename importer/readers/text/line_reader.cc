#include "importer/readers/text/line_reader.h"

#include <algorithm>

namespace planreg::importer {

std::optional<std::string_view> LineReader::Next() {
  while (true) {
    if (follows_return_ && scanned_ < buffer_.size()) {
      follows_return_ = false;
      if (buffer_[scanned_] == '\n') line_start_ = ++scanned_;
    }
    const std::string_view text = buffer_;
    const size_t end = std::find_if(text.begin() + scanned_, text.end(),
                                    [](char c) { return c <= '\r' && (c == '\n' || c == '\r'); }) -
                       text.begin();
    scanned_ = end;
    if (end < text.size()) {
      follows_return_ = text[end] == '\r';
      ++line_number_;
      const size_t start = std::exchange(line_start_, ++scanned_);
      return text.substr(start, end - start);
    }
    if (bytes_read_ > max_bytes_ || !ReadBlock()) return std::nullopt;
  }
}

bool LineReader::ReadBlock() {
  constexpr size_t kBlockBytes = size_t{1} << 16;
  const size_t pending = buffer_.size() - line_start_;
  scanned_ = pending > kMaxLineBytes ? kBlockBytes : pending;
  buffer_.erase(0, buffer_.size() - scanned_);
  line_start_ = 0;

  buffer_.resize(scanned_ + kBlockBytes);
  input_.read(buffer_.data() + scanned_, kBlockBytes);
  buffer_.resize(scanned_ + static_cast<size_t>(input_.gcount()));
  if (bytes_read_ == 0 && StartsAsUtf16(buffer_)) decoder_.emplace();
  if (decoder_) DecodeBlock();
  const size_t size = buffer_.size() - scanned_;
  bytes_read_ += size;
  if (bytes_read_ <= max_kept_bytes_) kept_.append(buffer_, scanned_);
  if (size == 0 && pending > 0) buffer_ += '\n';
  return !buffer_.empty();
}

void LineReader::DecodeBlock() {
  const auto text = decoder_->Decode(std::string_view(buffer_).substr(scanned_));
  buffer_.resize(scanned_);
  if (text) {
    buffer_ += *text;
  } else {
    input_.setstate(std::ios::badbit);
  }
}

}  // namespace planreg::importer
