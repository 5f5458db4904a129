#include "importer/tuner/device/timer.h"

#include <algorithm>
#include <chrono>

#include "importer/operations/custom/custom.h"
#include "importer/operations/tensors/storage.h"
#include "importer/tuner/device/own_kernel.h"
#include "lib/base/error.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kTimerFiles[] = {"common/types.cl", "common/timer.cl"};

// Repeats make a batch about this long, which hides the timestamps' granularity.
constexpr double kBatchNs = 150e3;
constexpr int kMaxRepeats = 16;
// A run this long needs neither repeats nor a held queue.
constexpr double kLongRunNs = 20e6;
// How much longer the queue is held than the host should need.
constexpr double kSlackNs = 40e3;

// Runs the work again where the driver had no time for it. No time is ever made up.
template <typename Measure>
auto Retrying(const Measure& measure) {
  constexpr int kAttempts = 5;
  auto result = measure();
  for (int i = 1; i < kAttempts && result.status().code() == StatusCode::kUnsupported; ++i)
    result = measure();
  return result;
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
  constexpr uint64_t kBeyondCachesBytes = 256 << 20;
  Timer timer;
  timer.queue_ = queue;
  if (queue->device().info.is_gpu)
    timer.ring_bytes_ = std::min(kBeyondCachesBytes, queue->device().memory_bytes / 64);
  PLANREG_ASSIGN(timer.hold_result_, queue->Allocate(sizeof(uint32_t)));
  PLANREG_TRY(timer.Calibrate());
  return timer;
}

// Takes the quickest of several tries, so that a hold is never shorter than intended.
Status Timer::Calibrate() {
  constexpr int kTries = 5;
  constexpr double kSteps = 50000;
  constexpr int kLaunches = 32;
  PLANREG_ASSIGN(const auto brief, PrepareHold(1));
  double step_ns = std::numeric_limits<double>::infinity();
  launch_ns_ = step_ns;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    PLANREG_TRY(Hold(kSteps).status());
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i) PLANREG_TRY(brief->Run(nullptr));
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    launch_ns_ = std::min(launch_ns_, spent.count() / kLaunches);
    PLANREG_ASSIGN(const double held_ns, TimeHold(kSteps));
    step_ns = std::min(step_ns, held_ns / kSteps);
  }
  hold_step_ns_ = std::max(step_ns, 0.1);
  return {};
}

Result<std::unique_ptr<PreparedPlan>> Timer::PrepareHold(double steps) {
  return PrepareOwnKernel(
      queue_, {kTimerFiles, "hold", 1, 1, {hold_result_}, {{PlanArgument::Kind::kUint, steps}}});
}

double Timer::HoldNsFor(size_t launches) const { return kSlackNs + 2 * launch_ns_ * launches; }

Result<DeviceEvent> Timer::Hold(double steps) {
  PLANREG_ASSIGN(const auto hold, PrepareHold(std::min<double>(steps, UINT32_MAX)));
  DeviceEvent held;
  PLANREG_TRY(hold->RunStep(0, &held));
  return held;
}

Result<double> Timer::TimeHold(double steps) {
  return Retrying([&]() -> Result<double> {
    PLANREG_ASSIGN(const DeviceEvent held, Hold(steps));
    return queue_->ElapsedNs(nullptr, held);
  });
}

Result<double> Timer::ProbeSpeed() {
  constexpr int kTries = 5;
  constexpr double kSteps = 200000;
  double least_ns = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < kTries; ++attempt) {
    PLANREG_ASSIGN(const double held_ns, TimeHold(kSteps));
    least_ns = std::min(least_ns, held_ns);
  }
  return least_ns;
}

Result<DeviceBuffer> Timer::Lend(DataType contents, int ordinal, size_t bytes) {
  PooledBuffer& buffer = pool_[{contents, ordinal}];
  if (buffer.memory && buffer.bytes >= bytes) return buffer.memory;
  buffer = {};
  // Room to spare, so that a run of growing problems does not allocate for each.
  const size_t roomy = std::max(bytes, std::min<size_t>(bytes + bytes / 4 + (1 << 16),
                                                        queue_->device().info.max_buffer_bytes));
  PLANREG_ASSIGN(DeviceBuffer memory, queue_->Allocate(roomy));
  const DataType type =
      contents == DataType::kNone || contents > DataType::kS32 ? DataType::kF32 : contents;
  const size_t count = roomy * 8 / internal::ElementBits(type);
  constexpr size_t kThreads = 64;
  const OwnKernel fill{
      kTimerFiles,
      "fill_random",
      std::clamp<size_t>(count / kThreads, 1, 1 << 20),
      kThreads,
      {memory},
      {{PlanArgument::Kind::kInt, static_cast<int>(type)}, {PlanArgument::Kind::kLong, count}}};
  PLANREG_ASSIGN(const auto prepared, PrepareOwnKernel(queue_, fill));
  PLANREG_TRY(prepared->Run(nullptr));
  buffer = {std::move(memory), roomy};
  return buffer.memory;
}

Result<Timer::Binding> Timer::BindPooled(const Plan& plan, Weights weights,
                                         PreparedPlan* prepared) {
  constexpr int kApart = -1;  // The ordinal of the ring, and of the workspace.
  // Weights that are reordered once have a single copy, which the launcher owns.
  const bool is_cold =
      weights == Weights::kCold && std::ranges::none_of(plan.steps(), &PlanStep::once);
  std::map<DataType, int> lent;
  Binding binding;
  std::vector<DeviceBuffer>& tensors = binding.tensors;
  PLANREG_ASSIGN(const std::vector<HostTensor> ranged, RangedInputs(plan, 1));
  ranged_.clear();
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (!buffer.is_tensor()) continue;
    if (const auto input = std::ranges::find(ranged, buffer.name, &HostTensor::name);
        input != ranged.end()) {
      PLANREG_ASSIGN(ranged_.emplace_back(), queue_->Allocate(buffer.bytes));
      PLANREG_TRY(queue_->Write(ranged_.back(), 0,
                                Pack(*input, {.type = buffer.type, .bytes = buffer.bytes})));
      tensors.push_back(ranged_.back());
      continue;
    }
    const DataType contents = buffer.role == BufferRole::kInput ? buffer.type : DataType::kNone;
    if (buffer.name == "wei" && buffer.role == BufferRole::kInput && is_cold && buffer.bytes > 0 &&
        2 * buffer.bytes <= ring_bytes_) {
      binding.weights = tensors.size();
      binding.weights_bytes = buffer.bytes;
      PLANREG_ASSIGN(tensors.emplace_back(), Lend(contents, kApart, ring_bytes_));
      continue;
    }
    PLANREG_ASSIGN(tensors.emplace_back(), Lend(contents, lent[contents]++, buffer.bytes));
  }
  PLANREG_ASSIGN(binding.workspace, Lend(DataType::kNone, kApart, plan.workspace_bytes()));
  PLANREG_TRY(prepared->Bind(tensors, binding.workspace));
  return binding;
}

// Each run takes the ring's next part, which the caches have long dropped.
Result<double> Timer::TimeRuns(PreparedPlan* prepared, const Binding& binding, int repeats,
                               double hold_ns) {
  constexpr size_t kSliceAlignment = 4096;
  if (!binding.weights)
    return TimeBatch(std::bind_front(&PreparedPlan::Run, prepared), repeats, hold_ns);
  std::vector<std::vector<DeviceBuffer>> runs(repeats, binding.tensors);
  for (std::vector<DeviceBuffer>& tensors : runs) {
    DeviceBuffer& weights = tensors[*binding.weights];
    if (ring_offset_ + binding.weights_bytes > ring_bytes_) ring_offset_ = 0;
    PLANREG_ASSIGN(weights, queue_->Slice(weights, ring_offset_, binding.weights_bytes));
    ring_offset_ += (binding.weights_bytes / kSliceAlignment + 1) * kSliceAlignment;
  }
  size_t next = 0;
  const auto run = [&](DeviceEvent* done) {
    PLANREG_TRY(prepared->Bind(runs[next++ % runs.size()], binding.workspace));
    return prepared->Run(done);
  };
  Result<double> time_ns = TimeBatch(run, repeats, hold_ns);
  PLANREG_TRY(prepared->Bind(binding.tensors, binding.workspace));
  return time_ns;
}

// Each step's own timestamps leave out what a driver compiles or loads on a first launch.
Result<std::vector<double>> Timer::Probe(const Plan& plan, PreparedPlan* prepared) {
  PLANREG_TRY(prepared->LoadWeights());
  // On an idle queue, some APIs would count the host's time for a launch as the step's.
  PLANREG_TRY(Hold(HoldNsFor(plan.steps().size()) / hold_step_ns_).status());
  std::vector<DeviceEvent> events(plan.steps().size());
  for (size_t i = 0; i < events.size(); ++i) PLANREG_TRY(prepared->RunStep(i, &events[i]));
  std::vector<double> step_ns;
  for (const DeviceEvent& event : events) {
    PLANREG_ASSIGN(step_ns.emplace_back(), queue_->ElapsedNs(nullptr, event));
  }
  return step_ns;
}

Result<double> Timer::TimeBatch(const std::function<Status(DeviceEvent*)>& run, int repeats,
                                double hold_ns) {
  return Retrying([&]() -> Result<double> {
    PLANREG_ASSIGN(const DeviceEvent held, Hold(hold_ns / hold_step_ns_));
    DeviceEvent last;
    for (int i = 1; i <= repeats; ++i) PLANREG_TRY(run(i == repeats ? &last : nullptr));
    PLANREG_ASSIGN(const double total_ns, queue_->ElapsedNs(held, last));
    return total_ns / repeats;
  });
}

Result<double> Timer::TimeKernel(PreparedPlan* kernel, int repeats) {
  constexpr int kBatches = 3;  // The first warms up.
  double fastest_ns = std::numeric_limits<double>::infinity();
  for (int batch = 0; batch < kBatches; ++batch) {
    PLANREG_ASSIGN(const double time_ns, TimeBatch(std::bind_front(&PreparedPlan::Run, kernel),
                                                   repeats, HoldNsFor(repeats)));
    fastest_ns = std::min(fastest_ns, time_ns);
  }
  return fastest_ns;
}

Result<Measurement> Timer::TimeOnce(const Plan& plan, const TimingEffort& effort) {
  const auto now = std::chrono::steady_clock::now;
  const auto start = now();
  PLANREG_ASSIGN(const auto prepared, queue_->Prepare(plan));
  const auto compiled = now();
  PLANREG_ASSIGN(const Binding binding, BindPooled(plan, effort.weights, prepared.get()));
  PLANREG_TRY(queue_->Finish());
  const auto filled = now();
  Measurement result;
  const auto probe = [&] { return Probe(plan, prepared.get()); };
  PLANREG_ASSIGN(result.step_ns, Retrying(probe));
  result.first_call_ns =
      std::chrono::duration<double, std::nano>((compiled - start) + (now() - filled)).count();
  for (size_t i = 0; i < result.step_ns.size(); ++i)
    result.time_ns += plan.steps()[i].once ? 0 : result.step_ns[i];
  result.was_cut_short = result.time_ns > effort.cut_off_ns;
  if (result.was_cut_short) return result;

  const bool is_long = result.time_ns > kLongRunNs;
  const int repeats = static_cast<int>(std::clamp<double>(
      kBatchNs / result.time_ns, result.time_ns > 2 * kBatchNs ? 1 : 2, kMaxRepeats));
  const double hold_ns = HoldNsFor(repeats * plan.steps().size());
  PLANREG_ASSIGN(std::vector<double> batches_ns,
                 TimeBatches(is_long ? 1 : effort.batches, result.time_ns, [&](double hold_factor) {
                   return TimeRuns(prepared.get(), binding, repeats, hold_factor * hold_ns);
                 }));
  if (is_long) batches_ns.push_back(result.time_ns);
  const auto [fastest, slowest] = std::minmax_element(batches_ns.begin(), batches_ns.end());
  result.time_ns = *fastest;
  result.spread = *slowest / *fastest - 1;
  if (effort.wants_steps && !is_long) {
    PLANREG_ASSIGN(result.step_ns, Retrying(probe));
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
