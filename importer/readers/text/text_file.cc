#include "importer/readers/text/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <utility>

#include "lib/base/error.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kBlockBytes = size_t{1} << 16;

// In place, which works because `to` is never longer than `from`.
void ShrinkEach(std::string& text, std::string_view from, std::string_view to) {
  size_t read = text.find(from);
  if (read == std::string::npos) return;
  char* write = text.data() + read;
  while (read < text.size()) {
    read += from.size();
    const size_t next = std::min(text.find(from, read), text.size());
    write = std::copy(to.begin(), to.end(), write);
    std::char_traits<char>::move(write, text.data() + read, next - read);
    write += next - read;
    read = next;
  }
  text.resize(write - text.data());
}

}  // namespace

TextReader::TextReader(std::istream& input, std::string path, size_t max_kept_bytes)
    : input_(input), path_(std::move(path)), max_kept_bytes_(max_kept_bytes) {
  if (!input) status_ = internal::SystemError("open", path_);
}

bool TextReader::AppendBlock(std::string& text) {
  if (!status_.ok()) return false;
  std::string block(kBlockBytes, '\0');
  block.resize(input_.read(block.data(), kBlockBytes).gcount());
  if (bytes_read_ == 0 && (block.starts_with("\xFF\xFE") || block.starts_with("\xFE\xFF"))) {
    from_utf16_.reset(iconv_open("UTF-8", "UTF-16"), iconv_close);
  }
  bytes_read_ += block.size();
  const bool is_at_end = block.empty();
  if (from_utf16_) {
    undecoded_ += block;
    block.resize(undecoded_.size() / 2 * 3);  // Two bytes become three at most.
    char* from = undecoded_.data();
    char* to = block.data();
    size_t left = undecoded_.size(), room = block.size();
    // EINVAL: the block ends inside a character.
    if (iconv(from_utf16_.get(), &from, &left, &to, &room) == SIZE_MAX &&
        (errno != EINVAL || is_at_end)) {
      status_ = internal::Invalid("{}: this starts as UTF-16, but is damaged or cut short", path_);
    }
    undecoded_.erase(0, undecoded_.size() - left);
    block.resize(block.size() - room);
  }
  if (input_.bad()) status_ = internal::SystemError("read", path_);
  if (is_limited_ && bytes_read_ > kMaxTextFileBytes) {
    status_ =
        internal::Error(StatusCode::kLimitExceeded, "{}: a file may hold 1 GiB at most", path_);
  }
  text += block;
  return status_.ok() && !is_at_end;
}

bool TextReader::ReadLines() {
  lines_ = std::exchange(unfinished_, {});
  size_t end = std::string::npos;
  while (end == std::string::npos) {
    const size_t start = lines_.size() - (lines_.ends_with('\r') ? 1 : 0);
    if (!AppendBlock(lines_)) {
      if (lines_.empty() || !status_.ok()) return false;
      lines_ += '\n';
    }
    end = std::min(lines_.find('\n', start), lines_.find('\r', start));
    // A CR at the end may be the first half of a CRLF.
    if (lines_.ends_with('\r') && end + 1 == lines_.size()) end = std::string::npos;
    if (end == std::string::npos && lines_.size() > kMaxLineBytes + kBlockBytes) {
      Keep(lines_, line_number_ + 1);
      lines_.erase(0, lines_.size() - kBlockBytes);
    }
  }
  end = lines_.find_last_of("\r\n", lines_.size() - (lines_.ends_with('\r') ? 2 : 1));
  unfinished_ = lines_.substr(end + 1);
  lines_.resize(end + 1);
  ShrinkEach(lines_, kByteOrderMark, "");
  ShrinkEach(lines_, "\xC2\xA0", " ");
  ShrinkEach(lines_, "\xE2\x80\xAF", " ");
  ShrinkEach(lines_, "\r\n", "\n");
  ShrinkEach(lines_, "\r", "\n");
  unread_ = lines_;
  return true;
}

std::optional<std::string_view> TextReader::NextLine() {
  if (unread_.empty() && !ReadLines()) return std::nullopt;
  const std::string_view line = TakeLine(unread_);
  Keep(line, ++line_number_);
  return line;
}

void TextReader::Keep(std::string_view line, size_t number) {
  if (!kept_.ok()) return;
  if (number == 1 && line.starts_with("\x1f\x8b")) {
    kept_ = internal::Invalid("{}: this is a gzip file; unpack it, or give <(zcat FILE)", path_);
  } else if (line.find('\0') != std::string_view::npos) {
    kept_ = internal::Invalid(
        "{}: this is a binary file, or UTF-16 without a byte-order mark; save it as UTF-8 text",
        path_);
  } else if (line.size() > kMaxLineBytes) {
    kept_ = internal::Error(StatusCode::kLimitExceeded, "{}:{}: a line may be 1 MiB long at most",
                            path_, number);
  } else if (kept_->size() + line.size() > max_kept_bytes_) {
    kept_ = internal::Error(StatusCode::kLimitExceeded,
                            "{}: a pipe may hold {} MiB at most, unless it is a log", path_,
                            max_kept_bytes_ >> 20);
  } else {
    kept_->append(line).push_back('\n');
  }
}

Result<std::string> TextReader::TakeText() {
  while (kept_.ok() && NextLine()) continue;
  if (kept_.ok()) PLANREG_TRY(status_);
  return std::move(kept_);
}

void TextReader::ReadWithoutLimit() {
  if (std::exchange(is_limited_, false)) kept_ = internal::Invalid("{} was not kept", path_);
}

Result<std::string> ReadTextFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return TextReader(file, path, SIZE_MAX).TakeText();
}

Result<std::string> ReadDecodedFile(const std::string& path, size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  TextReader reader(file, path, 0);
  std::string text;
  while (reader.AppendBlock(text)) {
    if (text.size() <= max_bytes) continue;
    return internal::Error(StatusCode::kLimitExceeded, "{} is larger than {} bytes", path,
                           max_bytes);
  }
  PLANREG_TRY(reader.status());
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string WithoutColours(std::string_view text) {
  std::string plain;
  for (size_t at = text.find("\x1b["); at != std::string_view::npos; at = text.find("\x1b[")) {
    plain += text.substr(0, at);
    const size_t last = text.find_first_not_of("0123456789;", at + 2);
    text.remove_prefix(last == std::string_view::npos ? text.size() : last + 1);
  }
  return plain.append(text);
}

}  // namespace planreg::importer
