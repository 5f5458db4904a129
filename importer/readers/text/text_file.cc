#include "importer/readers/text/text_file.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "importer/readers/text/utf16.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

struct TextFileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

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

Result<std::string> ReadTextFile(const std::string& path) {
  const std::unique_ptr<std::FILE, TextFileCloser> file(std::fopen(path.c_str(), "rb"));
  if (!file) return internal::SystemError("open", path);
  std::string text;
  char buffer[1 << 16];
  while (const size_t size = std::fread(buffer, 1, sizeof(buffer), file.get())) {
    if (text.size() + size > kMaxTextFileBytes) {
      return internal::Error(StatusCode::kLimitExceeded, "{}: a file may hold 1 GiB at most", path);
    }
    text.append(buffer, size);
    if (!StartsAsUtf16(text) && std::find(buffer, buffer + size, '\0') != buffer + size) break;
  }
  if (std::ferror(file.get()) != 0) return internal::SystemError("read", path);
  PLANREG_ASSIGN(text, DecodeIfUtf16(std::move(text), path));
  return CleanText(std::move(text), path);
}

Result<std::string> CleanText(std::string text, std::string_view path) {
  if (text.starts_with("\x1f\x8b"))
    return internal::Invalid("{}: this is a gzip file; unpack it, or give <(zcat FILE)", path);
  if (text.find('\0') != std::string::npos) {
    return internal::Invalid(
        "{}: this is a binary file, or UTF-16 without a byte-order mark; save it as UTF-8 text",
        path);
  }
  ShrinkEach(text, "\xEF\xBB\xBF", "");
  ShrinkEach(text, "\xC2\xA0", " ");
  ShrinkEach(text, "\xE2\x80\xAF", " ");
  ShrinkEach(text, "\r\n", "\n");
  ShrinkEach(text, "\r", "\n");
  if (!text.ends_with('\n')) text += '\n';

  std::string_view rest = text;
  for (size_t line = 1; !rest.empty(); ++line) {
    if (TakeLine(rest).size() > kMaxLineBytes) {
      return internal::Error(StatusCode::kLimitExceeded, "{}:{}: a line may be 1 MiB long at most",
                             path, line);
    }
  }
  return text;
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace planreg::importer
