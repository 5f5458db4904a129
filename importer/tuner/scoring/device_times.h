// Exhaustive search: the times on a device of every enumerated kernel that fits a problem.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "importer/tuner/scoring/score.h"
#include "importer/tuner/workers/worker_pool.h"

namespace planreg::importer {

struct ExhaustiveSearch {
  std::string registry_path;
  Query query;  // Its limits apply to all kernels, and its pick is timed with the most care.
  Clock::time_point deadline = Clock::time_point::max();
  std::function<void(const Progress&)> on_progress;
};

// Fills in each problem's times. They stay empty where nothing fits or the deadline came first.
Status TimeExhaustively(const ExhaustiveSearch& search, const Registry& registry,
                        const Selector& selector, WorkerPool* workers, std::span<TrueTimes> truths);

}  // namespace planreg::importer
