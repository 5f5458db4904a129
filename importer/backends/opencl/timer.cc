#include "importer/backends/opencl/timer.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "importer/tuner/manifests/embedded.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

using opencl::Check;
using opencl::Owned;

// Repeats make a batch about this long, which hides the timestamps' granularity.
constexpr double kBatchNs = 150e3;
constexpr int kMaxRepeats = 16;
// A run this long needs neither repeats nor a held queue.
constexpr double kLongRunNs = 20e6;
// How much longer the queue is held than the host should need.
constexpr double kSlackNs = 40e3;

Result<double> NanosecondsBetween(cl_event first, cl_profiling_info moment, cl_event last) {
  PLANREG_TRY(Check(clWaitForEvents(1, &last), "running"));
  const auto start = opencl::QueryValue<cl_ulong>(clGetEventProfilingInfo, first, moment);
  const auto end =
      opencl::QueryValue<cl_ulong>(clGetEventProfilingInfo, last, CL_PROFILING_COMMAND_END);
  return end > start ? static_cast<double>(end - start) : 1.0;
}

}  // namespace

Result<std::vector<double>> TimeBatches(int count, double warm_up_ns,
                                        const std::function<Result<double>(double)>& time_one) {
  constexpr double kStalledRatio = 1.5;
  constexpr int kMostExtraBatches = 3;
  std::vector<double> batches_ns;
  double fastest_ns = std::numeric_limits<double>::infinity();
  for (int i = 0; i < count + kMostExtraBatches; ++i) {
    if (i >= count && fastest_ns <= kStalledRatio * warm_up_ns) break;
    PLANREG_ASSIGN(const double time_ns, time_one(1 << 2 * std::max(0, i + 1 - count)));
    batches_ns.push_back(time_ns);
    fastest_ns = std::min(fastest_ns, time_ns);
  }
  return batches_ns;
}

Result<Timer> Timer::Create(DeviceQueue* queue) {
  std::string source = "#define WIDE_OFFSETS\n";
  for (const std::string_view path : {"common/types.cl", "common/timer.cl"}) {
    for (const EmbeddedFile& file : EmbeddedFiles()) source += file.path == path ? file.text : "";
  }
  const char* text = source.c_str();
  PLANREG_ASSIGN(const auto program, opencl::Create("creating the timer", clCreateProgramWithSource,
                                                    queue->context.get(), 1, &text, nullptr));
  PLANREG_TRY(Check(clBuildProgram(program.get(), 1, &queue->device.id, "", nullptr, nullptr),
                    "compiling the timer"));
  Timer timer;
  timer.queue_ = queue;
  PLANREG_ASSIGN(timer.hold_,
                 opencl::Create("creating the timer", clCreateKernel, program.get(), "hold"));
  PLANREG_ASSIGN(timer.fill_, opencl::Create("creating the timer", clCreateKernel, program.get(),
                                             "fill_random"));
  PLANREG_ASSIGN(timer.hold_result_, queue->Allocate(sizeof(cl_uint)));
  PLANREG_TRY(timer.Calibrate());
  return timer;
}

// Takes the quickest of several tries, so that a hold is never shorter than intended.
Status Timer::Calibrate() {
  constexpr int kTries = 5;
  constexpr double kSteps = 50000;
  constexpr int kLaunches = 32;
  const size_t one = 1;
  double step_ns = std::numeric_limits<double>::infinity();
  launch_ns_ = step_ns;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    PLANREG_ASSIGN(const Owned<cl_event> held, Hold(kSteps * hold_step_ns_));
    PLANREG_TRY(SetArguments(hold_.get(), hold_result_.get(), cl_uint{1}));
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i) {
      PLANREG_TRY(Check(clEnqueueNDRangeKernel(queue_->queue.get(), hold_.get(), 1, nullptr, &one,
                                               &one, 0, nullptr, nullptr),
                        "launching"));
    }
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    launch_ns_ = std::min(launch_ns_, spent.count() / kLaunches);
    PLANREG_TRY(Check(clFinish(queue_->queue.get()), "running"));
    PLANREG_ASSIGN(const double held_ns,
                   NanosecondsBetween(held.get(), CL_PROFILING_COMMAND_START, held.get()));
    step_ns = std::min(step_ns, held_ns / kSteps);
  }
  hold_step_ns_ = std::max(step_ns, 0.1);
  return {};
}

Result<Owned<cl_event>> Timer::Hold(double duration_ns) {
  PLANREG_TRY(SetArguments(hold_.get(), hold_result_.get(),
                           static_cast<cl_uint>(duration_ns / hold_step_ns_)));
  const size_t one = 1;
  cl_event event = nullptr;
  PLANREG_TRY(Check(clEnqueueNDRangeKernel(queue_->queue.get(), hold_.get(), 1, nullptr, &one, &one,
                                           0, nullptr, &event),
                    "holding the queue"));
  return Owned<cl_event>(event);
}

Result<double> Timer::ProbeSpeed() {
  constexpr int kTries = 5;
  constexpr double kSteps = 200000;
  double least_ns = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < kTries; ++attempt) {
    PLANREG_ASSIGN(const Owned<cl_event> held, Hold(kSteps * hold_step_ns_));
    PLANREG_ASSIGN(const double held_ns,
                   NanosecondsBetween(held.get(), CL_PROFILING_COMMAND_START, held.get()));
    least_ns = std::min(least_ns, held_ns);
  }
  return least_ns;
}

Result<cl_mem> Timer::Lend(DataType contents, int ordinal, size_t bytes) {
  PooledBuffer& buffer = pool_[{contents, ordinal}];
  if (buffer.memory && buffer.bytes >= bytes) return buffer.memory.get();
  buffer = {};
  // Room to spare, so that a run of growing problems does not allocate for each.
  const size_t roomy = std::max(
      bytes, std::min<size_t>(bytes + bytes / 4 + (1 << 16), queue_->device.info.max_buffer_bytes));
  PLANREG_ASSIGN(Owned<cl_mem> memory, queue_->Allocate(roomy));
  const DataType type =
      contents == DataType::kNone || contents > DataType::kS32 ? DataType::kF32 : contents;
  const auto count = static_cast<cl_long>(roomy * 8 / internal::ElementBits(type));
  PLANREG_TRY(SetArguments(fill_.get(), memory.get(), static_cast<cl_int>(type), count));
  const size_t local = 64;
  const size_t global = local * std::clamp<size_t>(count / local, 1, 1 << 20);
  PLANREG_TRY(Check(clEnqueueNDRangeKernel(queue_->queue.get(), fill_.get(), 1, nullptr, &global,
                                           &local, 0, nullptr, nullptr),
                    "filling a buffer"));
  buffer = {std::move(memory), roomy};
  return buffer.memory.get();
}

Status Timer::BindPooled(const Plan& plan, opencl::Launcher* launcher) {
  std::map<DataType, int> lent;
  std::vector<opencl::Tensor> tensors;
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (!buffer.is_tensor()) continue;
    const DataType contents = buffer.role == BufferRole::kInput ? buffer.type : DataType::kNone;
    PLANREG_ASSIGN(cl_mem memory, Lend(contents, lent[contents]++, buffer.bytes));
    tensors.push_back({buffer.name, memory});
  }
  PLANREG_ASSIGN(cl_mem workspace, Lend(DataType::kNone, -1, plan.workspace_bytes()));
  return launcher->Bind(tensors, workspace);
}

// Each step's own timestamps leave out what a driver compiles or loads on a first launch.
Result<std::vector<double>> Timer::Probe(const Plan& plan, opencl::Launcher* launcher) {
  PLANREG_TRY(launcher->LoadWeights(queue_->queue.get()));
  std::vector<Owned<cl_event>> events;
  for (size_t i = 0; i < plan.steps().size(); ++i) {
    cl_event event = nullptr;
    PLANREG_TRY(launcher->RunStep(i, queue_->queue.get(), &event));
    events.emplace_back(event);
  }
  PLANREG_TRY(Check(clFinish(queue_->queue.get()), "running"));
  std::vector<double> step_ns;
  for (const Owned<cl_event>& event : events) {
    PLANREG_ASSIGN(const double time_ns,
                   NanosecondsBetween(event.get(), CL_PROFILING_COMMAND_START, event.get()));
    step_ns.push_back(time_ns);
  }
  return step_ns;
}

Result<double> Timer::TimeBatch(opencl::Launcher* launcher, int repeats, double hold_ns) {
  PLANREG_ASSIGN(const Owned<cl_event> held, Hold(hold_ns));
  cl_event last = nullptr;
  for (int i = 1; i <= repeats; ++i) {
    PLANREG_TRY(launcher->Run(queue_->queue.get(), i == repeats ? &last : nullptr));
  }
  const Owned<cl_event> done(last);
  PLANREG_ASSIGN(const double total_ns,
                 NanosecondsBetween(held.get(), CL_PROFILING_COMMAND_END, last));
  return total_ns / repeats;
}

Result<double> Timer::TimeKernel(cl_kernel kernel, size_t global, size_t local, int repeats) {
  constexpr int kBatches = 3;  // The first warms up.
  double fastest_ns = std::numeric_limits<double>::infinity();
  for (int batch = 0; batch < kBatches; ++batch) {
    PLANREG_ASSIGN(const Owned<cl_event> held, Hold(kSlackNs + 2 * launch_ns_ * repeats));
    cl_event last = nullptr;
    for (int i = 1; i <= repeats; ++i) {
      PLANREG_TRY(Check(clEnqueueNDRangeKernel(queue_->queue.get(), kernel, 1, nullptr, &global,
                                               &local, 0, nullptr, i == repeats ? &last : nullptr),
                        "launching"));
    }
    const Owned<cl_event> done(last);
    PLANREG_ASSIGN(const double total_ns,
                   NanosecondsBetween(held.get(), CL_PROFILING_COMMAND_END, last));
    fastest_ns = std::min(fastest_ns, total_ns / repeats);
  }
  return fastest_ns;
}

Result<Measurement> Timer::TimeOnce(const Plan& plan, const TimingEffort& effort) {
  const auto now = std::chrono::steady_clock::now;
  const auto start = now();
  PLANREG_ASSIGN(opencl::Launcher launcher, opencl::Launcher::Prepare(plan, &queue_->programs));
  const auto prepared = now();
  PLANREG_TRY(BindPooled(plan, &launcher));
  PLANREG_TRY(Check(clFinish(queue_->queue.get()), "filling buffers"));
  const auto filled = now();
  Measurement result;
  PLANREG_ASSIGN(result.step_ns, Probe(plan, &launcher));
  result.first_call_ns =
      std::chrono::duration<double, std::nano>((prepared - start) + (now() - filled)).count();
  for (size_t i = 0; i < result.step_ns.size(); ++i)
    result.time_ns += plan.steps()[i].once ? 0 : result.step_ns[i];
  result.was_cut_short = result.time_ns > effort.cut_off_ns;
  if (result.was_cut_short) return result;

  const bool is_long = result.time_ns > kLongRunNs;
  const int repeats = static_cast<int>(std::clamp<double>(
      kBatchNs / result.time_ns, result.time_ns > 2 * kBatchNs ? 1 : 2, kMaxRepeats));
  const double hold_ns = kSlackNs + 2 * launch_ns_ * repeats * plan.steps().size();
  PLANREG_ASSIGN(std::vector<double> batches_ns,
                 TimeBatches(is_long ? 1 : effort.batches, result.time_ns, [&](double hold_factor) {
                   return TimeBatch(&launcher, repeats, hold_factor * hold_ns);
                 }));
  if (is_long) batches_ns.push_back(result.time_ns);
  const auto [fastest, slowest] = std::minmax_element(batches_ns.begin(), batches_ns.end());
  result.time_ns = *fastest;
  result.spread = *slowest / *fastest - 1;
  if (effort.wants_steps && !is_long) {
    PLANREG_ASSIGN(result.step_ns, Probe(plan, &launcher));
  }
  return result;
}

Result<Measurement> Timer::Time(const Plan& plan, const TimingEffort& effort) {
  Result<Measurement> result = TimeOnce(plan, effort);
  if (result.status().code() != StatusCode::kOutOfMemory) return result;
  pool_.clear();
  return TimeOnce(plan, effort);
}

}  // namespace planreg::importer
