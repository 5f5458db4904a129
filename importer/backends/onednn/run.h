// Runs one oneDNN primitive as an engine would, with the reorders that its layouts call for. All of
// this throws dnnl::error.
#pragma once

#include <unordered_map>

#include "importer/backends/onednn/operation.h"

namespace planreg::importer {

// A problem with seeded inputs, and the outputs that they should give.
struct OneDnnCase {
  static Result<OneDnnCase> Create(const dnnl::engine& engine, const Problem& problem);

  Problem problem;
  onednn::detail::Operation operation;
  std::vector<HostTensor> inputs;
  std::vector<HostTensor> expected;
};

class OneDnnRun {
 public:
  // The case must outlive the run.
  OneDnnRun(const OneDnnCase& given, const dnnl::primitive_desc& description);

  // Runs once and compares the outputs. Call it before anything else.
  Status Check();

  // The time of one run, averaged over enough runs for the clock. On a CPU with one thread it is
  // that thread's processor time, which leaves out the turns of other processes.
  double TimeNs();

 private:
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, dnnl::memory> arguments;
  };

  void AddTensor(const HostTensor& tensor, bool is_read, bool is_written, Step* main,
                 std::vector<Step>* after);
  void Run(int times);

  const OneDnnCase& case_;
  dnnl::primitive_desc description_;
  dnnl::stream stream_;
  bool uses_processor_time_;
  std::vector<Step> steps_;
  std::vector<dnnl::memory> outputs_;  // In the order of the expected ones.
  int runs_in_batch_ = 1;
};

}  // namespace planreg::importer
