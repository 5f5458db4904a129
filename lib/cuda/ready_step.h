#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lib/cuda/driver.h"

namespace planreg::cuda {

// One step of a plan, with its program loaded and its launch checked against the kernel.
class ReadyStep {
 public:
  // The cache's context must be current for both calls.
  static Result<ReadyStep> Prepare(const PlanStep& step, std::span<const PlanBuffer> buffers,
                                   ProgramCache* cache);
  // `addresses` are those of the plan's buffers. Allocates nothing.
  Status Enqueue(const Driver& driver, Stream stream, const Address* addresses) const;

  bool once() const { return once_; }
  bool Uses(int buffer) const;

 private:
  Status CheckArguments(const Driver& driver) const;
  Status DescribeLaunch(const Driver& driver, int device, const PlanStep& step);

  std::string action_;  // For messages.
  bool once_ = false;
  int zeroed_buffer_ = -1;
  uint64_t zeroed_bytes_ = 0;
  std::shared_ptr<void> module_;
  Function function_ = nullptr;
  LaunchConfig config_{};
  std::vector<LaunchAttribute> attributes_;
  std::vector<PlanArgument> arguments_;
  std::vector<TensorMap> tensor_maps_;
};

}  // namespace planreg::cuda
