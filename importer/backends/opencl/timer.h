#pragma once

#include <functional>
#include <limits>
#include <map>
#include <vector>

#include "importer/backends/opencl/device_queue.h"

namespace planreg::importer {

struct TimingEffort {
  int batches = 2;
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
  // The time of one launch of a kernel that has its arguments, by the same method.
  Result<double> TimeKernel(cl_kernel kernel, size_t global, size_t local, int repeats);

  // What enqueueing one kernel costs the host.
  double launch_ns() const { return launch_ns_; }

  // Enqueues a kernel that keeps the queue busy for at least this long.
  Result<opencl::Owned<cl_event>> Hold(double duration_ns);
  // A pooled buffer of random values, which lasts until its `contents` and `ordinal` are next lent.
  Result<cl_mem> Lend(DataType contents, int ordinal, size_t bytes);

 private:
  struct PooledBuffer {
    opencl::Owned<cl_mem> memory;
    size_t bytes = 0;
  };

  Status Calibrate();
  Status BindPooled(const Plan& plan, opencl::Launcher* launcher);
  Result<std::vector<double>> Probe(const Plan& plan, opencl::Launcher* launcher);
  Result<double> TimeBatch(opencl::Launcher* launcher, int repeats, double hold_ns);
  Result<Measurement> TimeOnce(const Plan& plan, const TimingEffort& effort);

  DeviceQueue* queue_ = nullptr;
  opencl::Owned<cl_kernel> hold_;
  opencl::Owned<cl_kernel> fill_;
  opencl::Owned<cl_mem> hold_result_;
  // By the type of the random values, kNone for outputs, and then by order of need in a plan.
  std::map<std::pair<DataType, int>, PooledBuffer> pool_;
  double hold_step_ns_ = 1;
  double launch_ns_ = 0;
};

}  // namespace planreg::importer
