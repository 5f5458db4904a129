#include "device.h"

#include <algorithm>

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

}  // namespace

Device::Device(const planreg::Registry& registry, planreg::DataType type)
    : type_(type), device_(FindDevice(registry)), context_(device_), queue_(context_, device_) {
  const cl::Program program(context_, kOwnKernels);
  program.build(type == planreg::DataType::kF16 ? "-DIS_HALF" : "");
  narrow_ = cl::Kernel(program, "narrow");
  widen_ = cl::Kernel(program, "widen");
  pool_ = cl::Kernel(program, "pool");
}

template <typename... Arguments>
void Device::Enqueue(cl::Kernel* kernel, int64_t threads, const Arguments&... arguments) {
  cl_uint index = 0;
  (kernel->setArg(index++, arguments), ...);
  queue_.enqueueNDRangeKernel(*kernel, cl::NullRange, cl::NDRange(threads));
}

cl::Buffer Device::Allocate(int64_t elements) const {
  const size_t element_bytes = type_ == planreg::DataType::kF16 ? 2 : 4;
  return {context_, CL_MEM_READ_WRITE, elements * element_bytes};
}

void Device::Upload(const std::vector<float>& values, const cl::Buffer& tensor) {
  const size_t bytes = values.size() * sizeof(float);
  const cl::Buffer floats(context_, CL_MEM_READ_ONLY, bytes);
  queue_.enqueueWriteBuffer(floats, CL_TRUE, 0, bytes, values.data());
  Enqueue(&narrow_, std::ssize(values), floats, tensor);
}

std::vector<float> Device::Download(const cl::Buffer& tensor, int64_t elements) {
  std::vector<float> values(elements);
  const size_t bytes = values.size() * sizeof(float);
  const cl::Buffer floats(context_, CL_MEM_WRITE_ONLY, bytes);
  Enqueue(&widen_, elements, tensor, floats);
  queue_.enqueueReadBuffer(floats, CL_TRUE, 0, bytes, values.data());
  return values;
}

void Device::EnqueuePooling(const Layer& layer, int64_t batch, const cl::Buffer& input,
                            const cl::Buffer& output) {
  Enqueue(&pool_, layer.output.Elements(batch) / 4, input, output,
          static_cast<cl_int>(layer.input.side), static_cast<cl_int>(layer.output.side),
          static_cast<cl_int>(layer.input.channels / 4));
}

}  // namespace resnet
