#include "tests/importer/tuner/mock/mock_backend.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/base/random.h"

namespace planreg::importer {
namespace {

struct Interval {
  double start_ns;
  double end_ns;
};

struct MockDevice {
  MockSettings settings;
  std::ofstream log;
  double now_ns = 0;
  bool is_hot = false;
  Status health;

  Status Spend(double time_ns, DeviceEvent* done) {
    if (done) *done = std::make_shared<Interval>(Interval{now_ns, now_ns + time_ns});
    now_ns += time_ns;
    return {};
  }
};

class MockPlan : public PreparedPlan {
 public:
  MockPlan(MockDevice* device, const Plan& plan)
      : device_(*device),
        kernel_(plan.kernel()),
        size_(plan.steps()[0].arguments.back().value),
        trial_(fmt::format("{} {}", kernel_, size_)) {}

  Status Bind(std::span<const DeviceBuffer> tensors, const DeviceBuffer& /*workspace*/) override {
    tensors_.clear();
    for (const DeviceBuffer& tensor : tensors) tensors_.push_back(tensor.get());
    return {};
  }
  Status LoadWeights() override { return {}; }

  Status Run(DeviceEvent* done) override {
    if (device_.settings.runs) device_.settings.runs->push_back(tensors_);
    const double slowdown = 1 + device_.settings.noise * (batches_ % 2);
    batches_ += done ? 1 : 0;
    return device_.Spend(TimeNs() * slowdown, done);
  }

  // Only the hold and a timing's warm-up run step by step.
  Status RunStep(size_t /*index*/, DeviceEvent* done) override {
    if (kernel_ == "hold") {
      // It ends at 0, so that no time depends on what came before.
      const double time_ns = size_ * (1 + (device_.is_hot ? device_.settings.noise : 0));
      device_.now_ns = -time_ns;
      return device_.Spend(time_ns, done);
    }
    device_.log << trial_ << std::endl;
    device_.is_hot |= !kernel_.ends_with("reference");
    device_.now_ns = 0;
    return device_.Spend(TimeNs(), done);
  }

 private:
  double TimeNs() const {
    const MockSettings& settings = device_.settings;
    internal::Random random(internal::HashBytes(fmt::format("{} {}", settings.seed, trial_)).low);
    return (5000 + size_) * (kernel_.ends_with("reference") ? 5 : 1) *
           (kernel_ == settings.favourite ? settings.gain : 1) *
           (1 + settings.noise * random.Uniform());
  }

  MockDevice& device_;
  std::string kernel_;
  double size_;  // The kernel's last argument.
  std::string trial_;
  std::vector<void*> tensors_;
  int batches_ = 0;
};

class MockQueue : public DeviceQueue {
 public:
  MockQueue(const Device& device, const MockSettings& settings)
      : DeviceQueue(device), state_{settings, std::ofstream(settings.log, std::ios::app)} {}

  Result<DeviceBuffer> Allocate(size_t bytes) override {
    return DeviceBuffer(new std::byte[bytes], std::default_delete<std::byte[]>());
  }
  Result<DeviceBuffer> Slice(const DeviceBuffer& whole, size_t offset, size_t /*bytes*/) override {
    return DeviceBuffer(whole, BytesOf(whole) + offset);
  }
  Status Write(const DeviceBuffer& to, size_t offset, std::span<const std::byte> from) override {
    std::copy(from.begin(), from.end(), BytesOf(to) + offset);
    return {};
  }
  Status Read(const DeviceBuffer& from, size_t offset, std::span<std::byte> to) override {
    std::copy_n(BytesOf(from) + offset, to.size(), to.begin());
    return {};
  }
  Result<std::unique_ptr<PreparedPlan>> Prepare(const Plan& plan) override {
    PLANREG_TRY(state_.health);
    // It claims a lack of memory, so that no kernel is at fault.
    if (plan.kernel() == state_.settings.spoiler) {
      state_.health = {StatusCode::kDeviceError, "the context is lost"};
      return Status(StatusCode::kOutOfMemory, "no memory");
    }
    return {std::make_unique<MockPlan>(&state_, plan)};
  }
  Status Finish() override { return state_.health; }
  Result<double> ElapsedNs(const DeviceEvent& after, const DeviceEvent& last) override {
    const auto* interval = static_cast<const Interval*>(last.get());
    return interval->end_ns -
           (after ? static_cast<const Interval*>(after.get())->end_ns : interval->start_ns);
  }

 private:
  static std::byte* BytesOf(const DeviceBuffer& buffer) {
    return static_cast<std::byte*>(buffer.get());
  }

  MockDevice state_;
};

}  // namespace

Backend MockBackend(const MockSettings& settings) {
  const auto list = [settings]() -> Result<std::vector<Device>> {
    return std::vector<Device>{
        {.memory_bytes = 1 << 30,
         .info = {settings.device_name, "NVIDIA", "1", true, 8, 256, 1 << 15, 1 << 30}}};
  };
  const auto open = [settings](const Device& device,
                               const std::string&) -> Result<std::unique_ptr<DeviceQueue>> {
    return {std::make_unique<MockQueue>(device, settings)};
  };
  return {"mock", "mock", list, open, nullptr, Api::kCuda};
}

}  // namespace planreg::importer
