#pragma once

#include <algorithm>
#include <span>

#include "importer/tuner/device/checker.h"

namespace planreg::importer {

inline bool HaveSameBits(const Execution& first, const Execution& second) {
  return std::ranges::equal(first.outputs, second.outputs, [](const auto& a, const auto& b) {
    return std::ranges::equal(std::as_bytes(std::span(a.values)),
                              std::as_bytes(std::span(b.values)));
  });
}

}  // namespace planreg::importer
