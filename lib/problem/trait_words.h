// The words for each trait's values, indexed by enumerator, and the sizes of the data types.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "planreg/traits.h"

namespace planreg::internal {

inline constexpr std::array<std::string_view, 14> kTypeWords = {
    "none", "f32",     "f16",     "bf16", "s8", "u8",      "s32",
    "f64",  "f8_e5m2", "f8_e4m3", "s4",   "u4", "f4_e2m1", "f4_e3m0"};
inline constexpr std::array<std::string_view, 5> kDirectionWords = {
    "forward", "forward_training", "backward_data", "backward_weights", "backward"};
inline constexpr std::array<std::string_view, 5> kMathModeWords = {"strict", "fp_tf32", "fp_bf16",
                                                                   "fp_f16", "fp_any"};
inline constexpr std::array<std::string_view, 6> kGranularityWords = {
    "none", "common", "per_channel", "per_row", "per_tensor", "per_matrix"};
inline constexpr std::array<std::string_view, 9> kPostOpWords = {
    "none", "sum", "relu", "clip", "gelu_erf", "gelu_tanh", "swish", "add", "mul"};

template <typename Enum, size_t Count>
constexpr bool IsListed(const std::array<std::string_view, Count>& /*words*/, Enum value) {
  return static_cast<size_t>(value) < Count;
}

template <typename Enum, size_t Count>
constexpr std::string_view WordFor(const std::array<std::string_view, Count>& words, Enum value) {
  return IsListed(words, value) ? words[static_cast<size_t>(value)] : "unknown";
}

template <typename Enum, size_t Count>
constexpr std::optional<Enum> ValueFor(const std::array<std::string_view, Count>& words,
                                       std::string_view word) {
  for (size_t i = 0; i < Count; ++i) {
    if (words[i] == word) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

inline constexpr std::array<uint8_t, kTypeWords.size()> kTypeBits = {0,  32, 16, 16, 8, 8, 32,
                                                                     64, 8,  8,  4,  4, 4, 4};

constexpr uint8_t ElementBits(DataType type) { return kTypeBits[static_cast<size_t>(type)]; }

// Whether the post-op reads a tensor of its own.
constexpr bool HasOperand(PostOpKind kind) {
  return kind == PostOpKind::kAdd || kind == PostOpKind::kMul;
}

// Takes benchdnn's spelling in any letter case. "undef" is kNone.
Result<DataType> ParseDataType(std::string_view word);

}  // namespace planreg::internal
