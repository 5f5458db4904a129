// What a build asks of a worker process, and what it learns.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "planreg/writer.h"

namespace planreg::importer {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point After(Clock::time_point start, double seconds) {
  constexpr double kTenYears = 3e8;
  return start + std::chrono::duration_cast<Clock::duration>(Seconds(std::min(seconds, kTenYears)));
}

enum class JobKind : uint8_t {
  kCheck = 0,
  kTime = 1,
  kTimeClosely = 2,  // More batches, for results that decide a pick.
  kEvaluate = 3,     // As the two before, but kept apart from a build's samples.
  kEvaluateClosely = 4,
  kCalibrate = 5,        // The host's time for a launch.
  kCompile = 6,          // Readies a worker to time a kernel that it has not checked.
  kCalibrateMemory = 7,  // What analytic models read.
  kProbeSpeed = 16,      // One fixed piece of work, timed anew whenever it is asked for.
};

inline bool IsTiming(JobKind kind) { return kind != JobKind::kCheck && kind < JobKind::kCalibrate; }

// Where a timed run on a GPU finds the tensor `wei`: in memory, as in a network, or in the caches.
enum class Weights : uint8_t { kCold, kWarm };

struct Job {
  JobKind kind = JobKind::kCheck;
  std::string kernel;
  std::string revision;
  std::string program;  // Jobs with the same one go to one worker, so that it is compiled once.
  const Problem* problem = nullptr;
  double cut_off_ns = std::numeric_limits<double>::max();
  size_t tag = 0;  // For the caller.
};

struct Outcome {
  std::optional<Failure> failure;
  bool is_unknown = false;  // The job could not be done, through no fault of the kernel.
  std::string message;
  double time_ns = 0;
  double spread = 0;
  Calibration calibration;
  size_t thread_limit = 0;  // What the driver allows the kernel, if its work-group is larger.

  static Outcome Failed(Failure failure, std::string why) {
    return {failure, false, std::move(why)};
  }
  bool succeeded() const { return !failure && !is_unknown; }
};

// Adds a timing or a failure to the writer.
Status WriteOutcome(std::string_view device, std::string_view kernel, const Problem& problem,
                    const Outcome& outcome, bool is_exact, Writer* writer);

// One line of JSON each, with no line break. Decoding gives nothing for anything else.
std::string EncodeOutcome(const Outcome& outcome);
std::optional<Outcome> DecodeOutcome(std::string_view line);
std::string EncodeRequest(const Job& job, const std::string& registry, Weights weights);

struct Request {
  JobKind kind;
  std::string registry;
  std::string kernel;
  std::string problem;
  double cut_off_ns;
  Weights weights;
};
std::optional<Request> DecodeRequest(std::string_view line);

// The socket that a worker inherits.
inline constexpr int kWorkerChannel = 3;

}  // namespace planreg::importer
