// The engine's own OpenCL: a queue, tensors of one type, and the kernels that planreg has not.
#pragma once

#include <planreg/opencl.h>
#include <planreg/registry.h>

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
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

class Device {
 public:
  // Takes a device that the registry has, or else the first GPU. `type` is f32 or f16.
  Device(const planreg::Registry& registry, planreg::DataType type);

  cl::Buffer Allocate(int64_t elements) const;
  void Upload(const std::vector<float>& values, const cl::Buffer& tensor);
  std::vector<float> Download(const cl::Buffer& tensor, int64_t elements);
  void EnqueuePooling(const Layer& layer, int64_t batch, const cl::Buffer& input,
                      const cl::Buffer& output);

  planreg::DataType type() const { return type_; }
  const cl::Device& handle() const { return device_; }
  const cl::Context& context() const { return context_; }
  const cl::CommandQueue& queue() const { return queue_; }

 private:
  template <typename... Arguments>
  void Enqueue(cl::Kernel* kernel, int64_t threads, const Arguments&... arguments);

  planreg::DataType type_;
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  cl::Kernel narrow_, widen_, pool_;
};

}  // namespace resnet
