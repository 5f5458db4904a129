#pragma once

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "importer/tuner/device/backend.h"

namespace planreg::importer {

struct TimingEffort {
  int batches = 2;
  Weights weights = Weights::kCold;
  bool wants_steps = false;  // Time each step again once the caches are warm.
  // A plan whose first run takes longer is not timed further.
  double cut_off_ns = std::numeric_limits<double>::infinity();
};

struct Measurement {
  double time_ns = 0;  // The first run's, if it was cut short.
  double spread = 0;
  bool was_cut_short = false;
  double first_call_ns = 0;     // Elapsed on the host: compiling or loading, and the first run.
  std::vector<double> step_ns;  // Each step on its own.
};

// Times `count` batches, and a few more with ever longer holds while all were far slower than the
// warm-up, which means that the host stalled until the hold had run out.
Result<std::vector<double>> TimeBatches(
    int count, double warm_up_ns,
    const std::function<Result<double>(double hold_factor)>& time_one);

// Times plans on pooled buffers of random data, with the queue held so that the host's speed does
// not count; docs/reference/building.md gives the method.
class Timer {
 public:
  // The queue must outlive the timer.
  static Result<Timer> Create(DeviceQueue* queue);

  Result<Measurement> Time(const Plan& plan, const TimingEffort& effort);

  // The time of a fixed piece of arithmetic, which follows the device's clock.
  Result<double> ProbeSpeed();
  // The time of one run of a kernel that is bound to its buffers, by the same method.
  Result<double> TimeKernel(PreparedPlan* kernel, int repeats);
  // The time of one of `repeats` runs, behind a hold of that length. The last is given an event.
  Result<double> TimeBatch(const std::function<Status(DeviceEvent*)>& run, int repeats,
                           double hold_ns);

  // What enqueueing one kernel costs the host.
  double launch_ns() const { return launch_ns_; }

  // A pooled buffer of random values, which lasts until its `contents` and `ordinal` are next lent.
  Result<DeviceBuffer> Lend(DataType contents, int ordinal, size_t bytes);

 private:
  struct PooledBuffer {
    DeviceBuffer memory;
    size_t bytes = 0;
  };

  // A plan's buffers. If its weights are to be cold, the tensor at `weights` has many copies.
  struct Binding {
    std::vector<DeviceBuffer> tensors;
    DeviceBuffer workspace;
    std::optional<size_t> weights;
    size_t weights_bytes = 0;
  };

  Status Calibrate();
  Result<std::unique_ptr<PreparedPlan>> PrepareHold(double steps);
  // Enqueues a kernel that keeps the queue busy for that many steps of arithmetic.
  Result<DeviceEvent> Hold(double steps);
  double HoldNsFor(size_t launches) const;
  Result<double> TimeHold(double steps);
  Result<Binding> BindPooled(const Plan& plan, Weights weights, PreparedPlan* prepared);
  Result<double> TimeRuns(PreparedPlan* prepared, const Binding& binding, int repeats,
                          double hold_ns);
  Result<std::vector<double>> Probe(const Plan& plan, PreparedPlan* prepared);
  Result<Measurement> TimeOnce(const Plan& plan, const TimingEffort& effort);

  DeviceQueue* queue_ = nullptr;
  DeviceBuffer hold_result_;
  // By the type of the random values, kNone for outputs, and then by order of need in a plan.
  std::map<std::pair<DataType, int>, PooledBuffer> pool_;
  std::vector<DeviceBuffer> ranged_;  // The last plan's inputs whose range its family states.
  size_t ring_bytes_ = 0;             // Of the buffer that cold weights are taken from, in turn.
  size_t ring_offset_ = 0;
  double hold_step_ns_ = 1;
  double launch_ns_ = 0;
};

}  // namespace planreg::importer
