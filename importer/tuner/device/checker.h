#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "importer/tuner/device/backend.h"
#include "planreg/selector.h"
#include "planreg/writer.h"

namespace planreg::importer {

struct Fault {
  Failure kind;
  std::string message;
  size_t thread_limit = 0;  // What the driver allows the kernel, if its work-group is larger.
};

struct Execution {
  std::vector<HostTensor> inputs;
  std::vector<HostTensor> outputs;
  std::optional<Fault> fault;
};

struct CheckOptions {
  uint64_t seed = 1;
  bool compare = true;  // With the reference. Guard zones and inputs are examined regardless.
  // Around each buffer. 0 lets a memory checker see the true bounds.
  size_t guard_bytes = 4096;
};

// Runs plans on seeded data, with poisoned outputs and guard zones, and judges the results.
class Checker {
 public:
  // The queue must outlive the checker.
  explicit Checker(DeviceQueue* queue) : queue_(queue) {}

  // A failed status means that nothing could be learned about the plan, as when memory runs out.
  // `selector` supplies a custom operation's reference kernel.
  Result<Execution> Check(const Selector& selector, const Problem& problem, const Plan& plan,
                          const CheckOptions& options = {});

 private:
  Status Execute(const Problem& problem, const Plan& plan, const CheckOptions& options,
                 Execution* execution);
  Result<const std::vector<HostTensor>*> Reference(const Selector& selector, const Problem& problem,
                                                   const Plan& checked, const CheckOptions& options,
                                                   const std::vector<HostTensor>& inputs);

  DeviceQueue* queue_;
  std::map<std::string, std::vector<HostTensor>> references_;
  size_t reference_values_ = 0;
};

// The plan of one named kernel, whether or not it has been checked or timed.
Status ResolveKernel(const Selector& selector, const Problem& problem, std::string_view kernel,
                     Plan* plan);

// "wrong result", "crash", ...
std::string_view FailureWords(Failure failure);

}  // namespace planreg::importer
