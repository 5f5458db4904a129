#include "importer/readers/translation.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

char AxisLetter(size_t axis, size_t rank) { return "dhw"[3 - rank + axis]; }

}  // namespace

void ProblemText::Set(std::string_view name, std::string_view value) {
  if (!value.empty()) options.push_back(fmt::format("--{}={}", name, value));
}

std::string ReasonToSkip(std::string_view operation) {
  // Parts of names, because each version of a runtime brings further variants. The first counts.
  constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
      {"gemma convert", ""},
      {"attention sdpa mha", "attention"},
      {"lstm gru rnn", "recurrent layers"},
      {"einsum", "Einsum"},
      {"nbits bnb4 fpq4 fp4", "products with packed 4-bit weights"},
      {"matmul gemm conv moe cbainfer", "this form of product or convolution"}};
  const std::string name = internal::LowerCase(operation);
  for (const auto& [parts, kind] : kKinds) {
    for (const std::string_view part : internal::SplitWords(parts)) {
      if (name.find(part) == std::string::npos) continue;
      return kind.empty()
                 ? ""
                 : fmt::format("planreg has no problem for {}, so this heavy work is missing",
                               kind);
    }
  }
  return "";
}

std::string BracketNegativePadding(std::string_view word) {
  std::string text(word);
  for (size_t at = text.find('-', 2); at < text.find('n'); at = text.find('-', at + 2)) {
    if (!internal::HasWord("pd ph pw", text.substr(at - 2, 2))) continue;
    text.insert(std::min(text.find_first_not_of("0123456789", at + 1), text.size()), ")");
    text.insert(at, "(");
  }
  return text;
}

std::string ConvDescriptor(const ConvShape& channels, std::span<const ConvAxis> axes) {
  std::string text = channels.groups == 1 ? "" : fmt::format("g{}", channels.groups);
  text += fmt::format("mb{}ic{}oc{}", channels.batch, channels.in_channels, channels.out_channels);
  for (size_t i = 0; i < axes.size(); ++i) {
    const ConvAxis& axis = axes[i];
    text +=
        fmt::format("i{0}{1}o{0}{2}k{0}{3}s{0}{4}p{0}{5}d{0}{6}", AxisLetter(i, axes.size()),
                    axis.input, axis.output, axis.filter, axis.stride, axis.padding, axis.dilation);
  }
  return text;
}

std::string BatchNormDescriptor(std::span<const int64_t> dims) {
  std::string text = fmt::format("mb{}ic{}", dims[0], dims[1]);
  const std::span<const int64_t> spatial = dims.subspan(2);
  for (size_t i = 0; i < spatial.size(); ++i) {
    text += fmt::format("i{}{}", AxisLetter(i, spatial.size()), spatial[i]);
  }
  return text;
}

}  // namespace planreg::importer
