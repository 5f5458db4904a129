// What the engine needs of OpenCL or CUDA: tensors of one type, a launcher for each plan, and the
// kernels that planreg has not.
#pragma once

#include <planreg/selector.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "network.h"

namespace resnet {

inline void Require(const planreg::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Take(planreg::Result<T> result) {
  Require(result.status());
  return *std::move(result);
}

using Buffer = std::shared_ptr<void>;  // A cl_mem, or a pointer to CUDA's memory.
using Tensors = std::map<std::string_view, Buffer>;
using Work = std::function<void()>;  // It enqueues, and does not wait.

class Device {
 public:
  // `type` is f32 or f16.
  explicit Device(planreg::DataType type) : type_(type) {}
  virtual ~Device() = default;

  planreg::DataType type() const { return type_; }
  size_t element_bytes() const { return type_ == planreg::DataType::kF16 ? 2 : 4; }

  virtual planreg::SelectorOptions Describe() const = 0;
  virtual Buffer Allocate(size_t bytes) = 0;
  virtual void Upload(const std::vector<float>& values, const Buffer& tensor) = 0;
  virtual std::vector<float> Download(const Buffer& tensor, int64_t elements) = 0;

  // Compiles the plans, and gives each its tensors. An engine would keep its programs. Here each
  // call loads its own, so that times compare.
  virtual std::vector<Work> Prepare(std::span<const planreg::Plan> plans,
                                    std::span<const Tensors> tensors, const Buffer& workspace,
                                    const std::string& cache_folder) = 0;
  virtual void EnqueuePooling(const Layer& layer, int64_t batch, const Buffer& input,
                              const Buffer& output) = 0;
  // The same work, in the form that is quickest to repeat.
  virtual Work Record(Work work) { return work; }
  virtual void Finish() = 0;

 private:
  planreg::DataType type_;
};

// Takes a device that the registry has, or else the first GPU.
std::unique_ptr<Device> OpenOpenClDevice(const planreg::Registry& registry, planreg::DataType type);
// Takes CUDA's first device.
std::unique_ptr<Device> OpenCudaDevice(planreg::DataType type);

// With the code of a failed OpenCL call, which what() leaves out.
std::string MessageOf(const std::exception& error);

}  // namespace resnet
