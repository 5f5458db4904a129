#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "importer/tuner/workers/worker_pool.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// Where and how kernels are run.
class DeviceArguments {
 public:
  void AddTo(std::vector<Option>* options);
  // For commands that run kernels in worker processes, within a budget.
  void AddWorkersTo(std::vector<Option>* options);
  void AddBackendTo(std::vector<Option>* options);  // And how it times.
  void AddApiTo(std::vector<Option>* options);      // The same choice, where it is an engine's.
  Result<const importer::Backend*> FindBackend() const;

  // `auto` takes a device of the registries if this machine has one. The choice is announced.
  Result<importer::Device> Choose(std::span<const Registry> registries = {}) const;
  // The same, for a command that runs plans: a library's backend is refused.
  Result<importer::Device> ChooseForPlans(std::span<const Registry> registries) const;
  const std::string& choice() const { return device_; }
  std::string cache_folder() const;
  importer::Weights weights() const {
    return has_warm_weights_ ? importer::Weights::kWarm : importer::Weights::kCold;
  }
  Result<importer::WorkerOptions> MakeWorkerOptions(const importer::Device& device) const;
  Result<double> BudgetSeconds() const;  // Infinite if none was given.

 private:
  std::string backend_ = "opencl";
  std::string device_ = "auto";
  std::string cache_;
  std::string budget_;
  std::string timeout_ = "60s";
  std::optional<int64_t> jobs_;
  bool has_warm_weights_ = false;
};

// Shows progress on standard error: one changing line on a terminal, or a line every few seconds.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  void Show(const importer::Progress& progress);
  void Clear();

 private:
  importer::Clock::time_point start_ = importer::Clock::now();
  importer::Clock::time_point next_;
  bool is_showing_ = false;
};

}  // namespace planreg::regtool
