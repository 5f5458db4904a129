// What the readers of foreign formats produce: problems as benchdnn text, so that one parser
// checks them all.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/problem.h"

namespace planreg::importer {

struct ProblemText {
  std::string operation;
  std::vector<std::string> options;  // Such as "--dt=f16".
  std::string descriptor;

  // An empty value leaves the option at its default.
  void Set(std::string_view name, std::string_view value);
};

// The problems that one call or node stands for. None: planreg has no such operation. A failure's
// message is the reason to skip it.
using Translation = Result<std::vector<ProblemText>>;

// For an operation that planreg has no problem for, by its name in any format: why its work is
// missing. Empty if it is light, like a cast or an activation.
std::string ReasonToSkip(std::string_view operation);

// oneDNN prints "ph-1" where a descriptor has "ph(-1)". Other words come back unchanged.
std::string BracketNegativePadding(std::string_view word);

// `channels` supplies all but the axes, of which there are one to three, outermost first.
std::string ConvDescriptor(const ConvShape& channels, std::span<const ConvAxis> axes);

// `dims` is batch, channels and up to three spatial sizes.
std::string BatchNormDescriptor(std::span<const int64_t> dims);

}  // namespace planreg::importer
