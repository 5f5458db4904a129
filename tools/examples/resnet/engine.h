// All that an engine asks of planreg: a problem for each layer, a pick and a plan.
#pragma once

#include <planreg/selector.h>

#include <array>
#include <optional>
#include <string>

#include "device.h"

namespace resnet {

// Channels last, with the bias, the residual and the ReLU fused.
planreg::Problem ProblemOf(const Layer& layer, int64_t batch, planreg::DataType type);

// A network with its weights on the device, for any batch size.
class Engine {
 public:
  // With a `cache_folder`, compiled kernels outlive the process.
  Engine(const Network& network, Device* device, std::string cache_folder);

  // Call it before the rest.
  void OpenRegistry(const std::string& path);

  // The best that one kernel could do: of those that fit the most layers after the first,
  // the one with the lowest predicted total.
  std::string BestSingleKernel(int64_t batch) const;

  // Picks and compiles for a batch size. A `fixed_kernel` is taken for each layer that it fits.
  void Prepare(int64_t batch, const std::string& fixed_kernel = {});

  void SetImages(const std::vector<float>& images);
  // Runs every layer, and waits.
  void Run();
  std::vector<float> Output();

  const planreg::Selector& selector() const { return *selector_; }
  size_t distinct_kernels() const { return distinct_kernels_; }

 private:
  struct Stage {
    const Layer* layer;
    Buffer weights, bias;
  };

  void AllocateActivations();
  Tensors TensorsOf(const Stage& stage) const;

  Device* device_;
  std::optional<planreg::Selector> selector_;
  std::string cache_folder_;
  std::vector<Stage> stages_;
  std::array<Buffer, kSlotCount> slots_;
  Work network_;
  int64_t batch_ = 0;
  size_t distinct_kernels_ = 0;
};

}  // namespace resnet
