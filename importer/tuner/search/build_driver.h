#pragma once

#include "importer/tuner/search/build.h"

namespace planreg::importer {

// The course of every build. A subclass says which kernels are measured on which problems.
class BuildDriver {
 public:
  BuildDriver(const BuildOptions& options, std::optional<Journal> journal);
  virtual ~BuildDriver() = default;

  Result<BuildReport> Run();

 protected:
  // Finds a kernel that works for every set of traits, whatever the budget.
  virtual Status Cover() = 0;
  // Spends the budget, and fills in the report.
  virtual Status Tune() = 0;
  // Adds the results to what the output holds, and fits the models.
  virtual Status WriteTo(Writer* writer) = 0;

  size_t SampleCount() const { return workers_.samples_measured() + workers_.samples_reused(); }
  void Warn(const std::string& text) const;
  void ShowProgress() const;

  const BuildOptions& options_;
  DeviceInfo device_;
  WorkerPool workers_;
  BuildReport report_;
  std::string activity_;
  double fraction_ = 0;  // Of the tuning.

 private:
  Status Publish();

  Clock::time_point tuning_start_;
};

// For a backend that runs plans, and for one that is a library.
Result<BuildReport> BuildWithFamilies(const BuildOptions& options, Journal journal);
Result<BuildReport> BuildWithLibrary(const BuildOptions& options, Journal journal);

// Refuses what would fail a build, before any of its work.
Status CheckBuildOptions(const BuildOptions& options);

}  // namespace planreg::importer
