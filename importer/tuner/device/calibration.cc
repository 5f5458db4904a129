#include "importer/tuner/device/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "importer/tuner/device/own_kernel.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

// A kernel of common/calibration.cl, and its grid.
struct DeviceProbe {
  std::string_view action = "read";
  int width = 16;  // Bytes in a vector.
  int loads = 1;   // In flight for each thread.
  size_t groups = 1;
  size_t threads = 1;
  size_t spread = 1;
};

class Calibrator {
 public:
  Calibrator(DeviceQueue* queue, Timer* timer)
      : queue_(*queue),
        timer_(*timer),
        device_(queue->device().info),
        units_(std::max<size_t>(device_.compute_units, 1)),
        threads_(std::clamp<size_t>(device_.max_threads, 1, 256)),
        // Small enough for any second-level cache, and large enough to miss in the first.
        small_bytes_(units_ * 65536),
        large_bytes_(
            std::min<size_t>({size_t{device_.is_gpu ? 512U : 16U} << 20, device_.max_buffer_bytes,
                              queue->device().memory_bytes / 8})) {}

  Result<Calibration> Run() {
    large_bytes_ = std::max(large_bytes_, 8 * small_bytes_);
    PLANREG_ASSIGN(data_, queue_.Allocate(large_bytes_));
    constexpr std::byte kZero[sizeof(float)] = {};
    PLANREG_ASSIGN(sink_, queue_.Allocate(sizeof kZero));
    PLANREG_TRY(queue_.Write(sink_, 0, kZero));
    PLANREG_ASSIGN(const OwnKernel empty, KernelFor("add_apart", {}));
    PLANREG_ASSIGN(kernel_ns_, Time(empty, {1, 0, 1}, 32));
    facts_["kernel_ns"] = kernel_ns_;
    PLANREG_TRY(MeasureLevel("memory", large_bytes_));
    PLANREG_TRY(MeasureLevel("cache", small_bytes_));
    PLANREG_ASSIGN(facts_["memory_read_columns_gbps"],
                   Rate(Filling(1024, 8, "read_columns"), large_bytes_, large_bytes_));
    PLANREG_TRY(MeasureCopy());
    PLANREG_TRY(MeasureCacheSize());
    PLANREG_TRY(MeasureOneUnit());
    PLANREG_TRY(MeasureAtomics());
    // Further digits would only be noise.
    for (auto& [name, value] : facts_) value = std::stod(fmt::format("{:.3e}", value));
    return facts_;
  }

 private:
  // The name must outlive the kernel.
  Result<OwnKernel> KernelFor(std::string_view name, const DeviceProbe& probe) {
    static constexpr std::string_view kFiles[] = {"common/types.cl", "common/atomic_add.cl",
                                                  "common/calibration.cl"};
    OwnKernel kernel{kFiles, name, probe.groups, probe.threads, {data_, sink_}};
    PLANREG_TRY(ShrinkToLimit(&queue_, &kernel));
    return kernel;
  }

  // The time of one launch, less that of an empty one. `numbers` are count, rounds and spread.
  Result<double> Time(OwnKernel kernel, const std::array<size_t, 3>& numbers, int repeats) {
    for (const size_t number : numbers)
      kernel.numbers.emplace_back(PlanArgument::Kind::kUint, number);
    PLANREG_ASSIGN(const auto prepared, PrepareOwnKernel(&queue_, kernel));
    PLANREG_ASSIGN(const double time_ns, timer_.TimeKernel(prepared.get(), repeats));
    return std::max(time_ns - kernel_ns_, time_ns / 8);
  }

  // Moves about `traffic` bytes in each launch, within the first `span`. The result is in GB/s.
  Result<double> Rate(const DeviceProbe& probe, size_t span, size_t traffic) {
    const std::string name = fmt::format("{}_{}_by_{}", probe.action, probe.width, probe.loads);
    PLANREG_ASSIGN(const OwnKernel kernel, KernelFor(name, probe));
    const size_t grid = kernel.groups * kernel.threads;
    const size_t round_bytes = grid * probe.width * probe.loads;
    const size_t rounds = std::max<size_t>(traffic / round_bytes, 1);
    // An odd number of work-groups' worth, so that a unit meets new addresses after wrapping.
    const size_t tile = kernel.threads * probe.spread;
    const size_t count = ((std::max(span / probe.width / tile, kernel.groups + 1) - 1) | 1) * tile;
    PLANREG_ASSIGN(const double time_ns,
                   Time(kernel, {count, rounds, probe.spread}, device_.is_gpu ? 4 : 1));
    return static_cast<double>(rounds * round_bytes) / time_ns;
  }

  // `threads` on every unit.
  DeviceProbe Filling(size_t threads, int loads, std::string_view action = "read") const {
    return {action, 16, loads, units_ * (threads / threads_), threads_};
  }

  Status MeasureLevel(const std::string& level, size_t span) {
    const size_t traffic = std::max(span, 32 * small_bytes_);
    const std::pair<const char*, DeviceProbe> probes[] = {
        {"_write_gbps", Filling(2048, 1, "write")},
        {"_write_columns_gbps", Filling(1024, 1, "write_columns")},
        {"_read_256_gbps", Filling(256, 1)},
        {"_read_1024_gbps", Filling(1024, 1)},
        {"_read_2048_gbps", Filling(1024, 2)},
        {"_read_gbps", Filling(1024, 8)}};
    for (const auto& [suffix, probe] : probes) {
      PLANREG_ASSIGN(facts_[level + suffix], Rate(probe, span, traffic));
    }
    return {};
  }

  // One vector for each thread, which is how a copy runs fastest.
  Status MeasureCopy() {
    const size_t half = large_bytes_ / 2;
    const DeviceProbe probe = {"copy", 16, 1, half / 16 / threads_ - 2, threads_};
    PLANREG_ASSIGN(const double rate, Rate(probe, half, 0));
    facts_["memory_copy_gbps"] = 2 * rate;
    return {};
  }

  // The size at which half of the reads hit, found by bisection. Hits and misses differ most when
  // few loads are in flight.
  Status MeasureCacheSize() {
    const double middle_rate =
        2 / (1 / facts_["cache_read_256_gbps"] + 1 / facts_["memory_read_256_gbps"]);
    auto low = static_cast<double>(small_bytes_);
    auto high = static_cast<double>(large_bytes_);
    for (int step = 0; step < 6; ++step) {
      const double size = std::sqrt(low * high);
      const auto bytes = static_cast<size_t>(size);
      PLANREG_ASSIGN(const double rate, Rate(Filling(256, 1), bytes, bytes));
      (rate > middle_rate ? low : high) = size;
    }
    facts_["cache_bytes"] = std::sqrt(low * high);
    return {};
  }

  Status MeasureOneUnit() {
    const size_t threads = std::clamp<size_t>(device_.max_threads, 1, 512);
    const std::pair<const char*, DeviceProbe> probes[] = {
        {"unit_write_gbps", {"write", 16, 1, 1, threads}},
        {"unit_read_gbps", {"read", 16, 8, 1, threads}},
        {"unit_read_8_gbps", {"read", 8, 8, 1, threads}},
        {"unit_read_4_gbps", {"read", 4, 8, 1, threads}},
        {"unit_read_2_gbps", {"read", 2, 8, 1, threads}},
        {"unit_read_scattered_gbps", {"read", 16, 8, 1, threads, 8}}};
    for (const auto& [name, probe] : probes) {
      PLANREG_ASSIGN(facts_[name], Rate(probe, small_bytes_, small_bytes_ / probe.spread));
    }
    return {};
  }

  Status MeasureAtomics() {
    constexpr size_t kRounds = 64;
    PLANREG_ASSIGN(const OwnKernel apart, KernelFor("add_apart", Filling(256, 1)));
    PLANREG_ASSIGN(const OwnKernel together, KernelFor("add_together", Filling(256, 1)));
    PLANREG_ASSIGN(const double apart_ns, Time(apart, {1, kRounds, 1}, 4));
    PLANREG_ASSIGN(const double together_ns, Time(together, {1, kRounds, 1}, 4));
    facts_["atomic_ns"] = apart_ns / static_cast<double>(apart.groups * apart.threads * kRounds);
    facts_["contended_atomic_ns"] = together_ns / static_cast<double>(together.groups * kRounds);
    return {};
  }

  DeviceQueue& queue_;
  Timer& timer_;
  const DeviceInfo& device_;
  size_t units_;
  size_t threads_;
  size_t small_bytes_;
  size_t large_bytes_;
  DeviceBuffer data_;
  DeviceBuffer sink_;
  double kernel_ns_ = 0;
  Calibration facts_;
};

}  // namespace

Result<Calibration> CalibrateDevice(DeviceQueue* queue, Timer* timer) {
  return Calibrator(queue, timer).Run();
}

}  // namespace planreg::importer
