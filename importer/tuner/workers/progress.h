#pragma once

#include <optional>
#include <string>

namespace planreg::importer {

struct Progress {
  std::string activity;
  size_t samples = 0;
  double fraction = 0;
  std::optional<double> seconds_left;
};

}  // namespace planreg::importer
