// All that an engine asks of planreg: a problem for each layer, a pick, a plan and a launcher.
#pragma once

#include <planreg/selector.h>

#include <array>
#include <optional>
#include <string>

#include "device.h"

namespace resnet {

// A network with its weights on the device, for any batch size.
class Engine {
 public:
  // With a `cache_folder`, compiled kernels outlive the process.
  Engine(const Network& network, const planreg::Registry& registry, Device* device,
         std::string cache_folder);

  // The best that one kernel could do: of those that fit the most layers after the first,
  // the one with the lowest predicted total.
  std::string BestSingleKernel(int64_t batch) const;

  // Picks and compiles for a batch size. A `fixed_kernel` is taken for each layer that it fits.
  void Prepare(int64_t batch, const std::string& fixed_kernel = {});

  void SetImages(const std::vector<float>& images);
  // Runs every layer, and waits.
  void Run();
  std::vector<float> Output();

  const planreg::Selector& selector() const { return selector_; }
  size_t distinct_kernels() const { return distinct_kernels_; }

 private:
  struct Stage {
    const Layer* layer;
    cl::Buffer weights, bias;
    std::optional<planreg::opencl::Launcher> launcher;
  };

  planreg::Problem ProblemOf(const Layer& layer, int64_t batch) const;
  void AllocateActivations();
  void Bind(Stage* stage);

  Device* device_;
  planreg::Selector selector_;
  std::string cache_folder_;
  std::vector<Stage> stages_;
  std::array<cl::Buffer, kSlotCount> slots_;
  cl::Buffer workspace_;  // The layers run in order, so they share one.
  int64_t batch_ = 0;
  size_t distinct_kernels_ = 0;
};

}  // namespace resnet
