// Format tags: the text form of a Layout.
#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "lib/base/error.h"
#include "lib/problem/layout.h"
#include "lib/problem/words.h"

namespace planreg {
namespace internal {
namespace {

constexpr std::string_view kTagLetters = "abcdefx";

// The tag's dimensions in logical order: "abcdefx", or for example "oihw" for `OIhw16i16o`.
std::string_view AlphabetOf(std::string_view lower_case_letters) {
  for (const std::string_view alphabet :
       {"nc", "ncw", "nchw", "ncdhw", "oi", "oiw", "oihw", "oidhw", "goiw", "goihw", "goidhw"}) {
    if (std::is_permutation(alphabet.begin(), alphabet.end(), lower_case_letters.begin(),
                            lower_case_letters.end())) {
      return alphabet;
    }
  }
  return kTagLetters;
}

Status ParseBlocks(std::string_view text, std::string_view alphabet, LayoutParts& parts) {
  while (!text.empty()) {
    const size_t letter_at = text.find_first_not_of("0123456789");
    if (letter_at == 0 || letter_at == std::string_view::npos ||
        alphabet.find(text[letter_at]) >= kMaxRank) {
      return Invalid("a block is a size and a dimension's letter, as in aBcd16b");
    }
    const int64_t size = ToInteger(text.substr(0, letter_at)).value_or(INT64_MAX);
    if (size == 0) return Invalid("a block cannot be empty");
    if (size > kMaxBlockSize || parts.block_count == kMaxBlocks) {
      return Error(StatusCode::kUnsupported, "at most {} blocks of up to {} are supported",
                   kMaxBlocks, kMaxBlockSize);
    }
    parts.blocks[parts.block_count++] = {static_cast<int>(alphabet.find(text[letter_at])),
                                         static_cast<int>(size)};
    text.remove_prefix(letter_at + 1);
  }
  return {};
}

Result<Layout> ParseTag(std::string_view tag) {
  if (LowerCase(tag) == "any") return Layout();
  if (tag == "x") tag = "a";
  const std::string_view letters = tag.substr(0, tag.find_first_of("0123456789"));
  const std::string_view alphabet = AlphabetOf(LowerCase(letters));
  const auto malformed = [] {
    return Invalid("expected any, a name such as nhwc, or each letter from a once, as in acdb");
  };

  LayoutParts parts;
  unsigned capitals = 0;
  for (const char letter : letters) {
    const size_t axis = alphabet.find(LowerCase(letter));
    if (axis == std::string_view::npos || parts.rank == kMaxRank) return malformed();
    parts.order[parts.rank++] = static_cast<int>(axis);
    if (IsUpper(letter)) capitals |= 1U << axis;
  }
  PLANREG_TRY(ParseBlocks(tag.substr(letters.size()), alphabet, parts));
  const Layout layout = EncodeLayout(parts);
  if (parts.rank == 0 || !IsWellFormed(layout)) return malformed();
  if (capitals != BlockedAxes(layout)) {
    return Invalid("capitals mark the dimensions that have blocks, as in nhwc and nChw16c");
  }
  return layout;
}

}  // namespace
}  // namespace internal

Result<Layout> Layout::Parse(std::string_view tag) {
  Result<Layout> layout = internal::ParseTag(tag);
  if (!layout.ok()) return internal::At("tag " + internal::Quoted(tag), layout.status());
  return layout;
}

std::string Layout::ToString() const {
  if (is_any()) return "any";
  if (!internal::IsWellFormed(*this)) return fmt::format("{:#x}", code_);
  const internal::LayoutParts parts = internal::DecodeLayout(*this);
  const unsigned blocked = internal::BlockedAxes(*this);
  std::string tag;
  for (int i = 0; i < parts.rank; ++i) {
    const int axis = parts.order[i];
    tag += (blocked >> axis & 1) != 0 ? "ABCDEF"[axis] : internal::kTagLetters[axis];
  }
  for (int i = 0; i < parts.block_count; ++i) {
    tag += fmt::format("{}{}", parts.blocks[i].size, internal::kTagLetters[parts.blocks[i].axis]);
  }
  return tag;
}

}  // namespace planreg
