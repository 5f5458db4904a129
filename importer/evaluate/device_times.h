// Exhaustive search: the times on a device of every enumerated kernel that fits a problem.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "importer/bench/lab.h"
#include "importer/bench/progress.h"
#include "planreg/selector.h"

namespace planreg::importer {

struct KernelTime {
  std::string kernel;
  double time_ns = 0;
};

struct ExhaustiveSearch {
  std::string registry_path;
  Query query;  // Its limits apply to all kernels, and its pick is timed with the most care.
  Clock::time_point deadline = Clock::time_point::max();
  std::function<void(const Progress&)> on_progress;
};

// One list for each problem. It is empty where nothing fits or the deadline came first.
Result<std::vector<std::vector<KernelTime>>> TimeExhaustively(const ExhaustiveSearch& search,
                                                              const Registry& registry,
                                                              const Selector& selector,
                                                              std::span<const Problem> problems,
                                                              Lab* lab);

}  // namespace planreg::importer
