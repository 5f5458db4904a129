#include <planreg/opencl.h>

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

#include "device.h"

namespace resnet {
namespace {

constexpr const char* kOwnKernels = R"(
#ifdef IS_HALF
typedef half element;
#define LOAD(width) vload_half##width
#define STORE(width) vstore_half##width
#else
typedef float element;
#define LOAD(width) vload##width
#define STORE(width) vstore##width
#define vload(index, values) (values)[index]
#define vstore(value, index, values) (values)[index] = (value)
#endif

kernel void narrow(global const float* from, global element* to) {
  STORE()(from[get_global_id(0)], get_global_id(0), to);
}

kernel void widen(global const element* from, global float* to) {
  to[get_global_id(0)] = LOAD()(get_global_id(0), from);
}

// A thread has four channels of one pixel. Inputs come from a ReLU, so padding counts as zero.
kernel void pool(global const element* src, global element* dst, int from, int to, int quads) {
  const int id = get_global_id(0), pixel = id / quads;
  float4 largest = 0;
  for (int tap = 0; tap < 9; ++tap) {
    const int y = pixel / to % to * 2 + tap / 3 - 1, x = pixel % to * 2 + tap % 3 - 1;
    if (min(x, y) < 0 || max(x, y) >= from) continue;
    const size_t source = (pixel / (to * to) * from + y) * from + x;
    largest = fmax(largest, LOAD(4)(source * quads + id % quads, src));
  }
  STORE(4)(largest, id, dst);
}
)";

cl::Device FindDevice(const planreg::Registry& registry) {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<cl::Device> gpus;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      const planreg::DeviceInfo info = Take(planreg::opencl::DescribeDevice(device()));
      for (const planreg::DeviceInfo& known : registry.devices()) {
        if (known.name == info.name) return device;
      }
      if (info.is_gpu) gpus.push_back(device);
    }
  }
  if (gpus.empty()) throw std::runtime_error("there is no GPU, and no device of the registry's");
  return gpus.front();
}

const cl::Buffer& MemoryOf(const Buffer& buffer) { return *static_cast<cl::Buffer*>(buffer.get()); }

class OpenClDevice : public Device {
 public:
  OpenClDevice(const planreg::Registry& registry, planreg::DataType type)
      : Device(type), device_(FindDevice(registry)), context_(device_), queue_(context_, device_) {
    const cl::Program program(context_, kOwnKernels);
    program.build(type == planreg::DataType::kF16 ? "-DIS_HALF" : "");
    narrow_ = cl::Kernel(program, "narrow");
    widen_ = cl::Kernel(program, "widen");
    pool_ = cl::Kernel(program, "pool");
  }

  planreg::SelectorOptions Describe() const override {
    return {.device = Take(planreg::opencl::DescribeDevice(device_()))};
  }

  Buffer Allocate(size_t bytes) override {
    return std::make_shared<cl::Buffer>(context_, CL_MEM_READ_WRITE, bytes);
  }

  void Upload(const std::vector<float>& values, const Buffer& tensor) override {
    const size_t bytes = values.size() * sizeof(float);
    const cl::Buffer floats(context_, CL_MEM_READ_ONLY, bytes);
    queue_.enqueueWriteBuffer(floats, CL_TRUE, 0, bytes, values.data());
    Enqueue(&narrow_, std::ssize(values), floats, MemoryOf(tensor));
  }

  std::vector<float> Download(const Buffer& tensor, int64_t elements) override {
    std::vector<float> values(elements);
    const size_t bytes = values.size() * sizeof(float);
    const cl::Buffer floats(context_, CL_MEM_WRITE_ONLY, bytes);
    Enqueue(&widen_, elements, MemoryOf(tensor), floats);
    queue_.enqueueReadBuffer(floats, CL_TRUE, 0, bytes, values.data());
    return values;
  }

  std::vector<Work> Prepare(std::span<const planreg::Plan> plans, std::span<const Tensors> tensors,
                            const Buffer& workspace, const std::string& cache_folder) override {
    using planreg::opencl::Launcher;
    planreg::opencl::ProgramCache programs(context_(), device_(), cache_folder);
    std::vector<Work> work;
    for (size_t i = 0; i < plans.size(); ++i) {
      const auto launcher =
          std::make_shared<Launcher>(Take(Launcher::Prepare(plans[i], &programs)));
      std::vector<planreg::opencl::Tensor> named;
      for (const auto& [name, buffer] : tensors[i]) named.push_back({name, MemoryOf(buffer)()});
      // The first run after this reorders the weights into the kernel's own layout.
      Require(launcher->Bind(named, MemoryOf(workspace)()));
      work.emplace_back([this, launcher] { Require(launcher->Run(queue_())); });
    }
    return work;
  }

  void EnqueuePooling(const Layer& layer, int64_t batch, const Buffer& input,
                      const Buffer& output) override {
    Enqueue(&pool_, layer.output.Elements(batch) / 4, MemoryOf(input), MemoryOf(output),
            static_cast<cl_int>(layer.input.side), static_cast<cl_int>(layer.output.side),
            static_cast<cl_int>(layer.input.channels / 4));
  }

  void Finish() override { queue_.finish(); }

 private:
  template <typename... Arguments>
  void Enqueue(cl::Kernel* kernel, int64_t threads, const Arguments&... arguments) {
    cl_uint index = 0;
    (kernel->setArg(index++, arguments), ...);
    queue_.enqueueNDRangeKernel(*kernel, cl::NullRange, cl::NDRange(threads));
  }

  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  cl::Kernel narrow_, widen_, pool_;
};

}  // namespace

std::unique_ptr<Device> OpenOpenClDevice(const planreg::Registry& registry,
                                         planreg::DataType type) {
  return std::make_unique<OpenClDevice>(registry, type);
}

std::string MessageOf(const std::exception& error) {
  const auto* call = dynamic_cast<const cl::Error*>(&error);
  return error.what() + (call ? " failed with code " + std::to_string(call->err()) : "");
}

}  // namespace resnet
