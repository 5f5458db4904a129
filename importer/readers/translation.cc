#include "importer/readers/translation.h"

#include <fmt/core.h>

namespace planreg::importer {
namespace {

char AxisLetter(size_t axis, size_t rank) { return "dhw"[3 - rank + axis]; }

}  // namespace

void ProblemText::Set(std::string_view name, std::string_view value) {
  if (!value.empty()) options.push_back(fmt::format("--{}={}", name, value));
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
