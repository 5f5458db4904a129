// An OpenCL engine with an operation of its own: it picks a kernel of the family in softmax/, and
// runs it on its own queue and buffers.
//
//   regtool build -o softmax.planreg --family tools/examples/softmax --budget 10s
//   example_run_softmax softmax.planreg
#include <planreg/opencl.h>
#include <planreg/selector.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int64_t kRows = 37;
constexpr int64_t kCols = 1000;

[[noreturn]] void Fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(1);
}

template <typename T>
T Take(planreg::Result<T> result) {
  if (!result.ok()) Fail(result.status().message());
  return *std::move(result);
}

// An engine would have its device already. This takes the one that the registry was built on.
cl_device_id FindDevice(const planreg::Registry& registry) {
  cl_platform_id platforms[8] = {};
  clGetPlatformIDs(std::size(platforms), platforms, nullptr);
  for (cl_platform_id platform : platforms) {
    cl_device_id devices[16] = {};
    if (platform)
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, std::size(devices), devices, nullptr);
    for (cl_device_id device : devices) {
      for (const planreg::DeviceInfo& known : registry.devices()) {
        if (device && Take(planreg::opencl::DescribeDevice(device)).name == known.name)
          return device;
      }
    }
  }
  Fail("none of the registry's devices is present");
}

struct Engine {
  planreg::Selector selector;
  planreg::opencl::ProgramCache programs;
  cl_command_queue queue;
  std::vector<planreg::Ban> bans;

  // To run a shape many times, keep the launcher.
  planreg::Status Launch(const planreg::Problem& problem, const planreg::Candidate& candidate,
                         std::span<const planreg::opencl::Tensor> tensors) {
    planreg::Plan plan;
    if (auto status = selector.Resolve(problem, candidate, &plan); !status.ok()) return status;
    auto launcher = planreg::opencl::Launcher::Prepare(plan, &programs);
    if (!launcher.ok()) return launcher.status();
    if (auto status = launcher->Bind(tensors); !status.ok()) return status;
    return launcher->Run(queue);
  }

  // Bans a kernel that the device refuses, and takes the next best.
  planreg::Candidate LaunchBest(const planreg::Problem& problem,
                                std::span<const planreg::opencl::Tensor> tensors) {
    for (planreg::Candidate best; selector.Select(problem, {&best, 1}, {.bans = bans}).ok();) {
      const planreg::Status status = Launch(problem, best, tensors);
      if (status.ok()) return best;
      if (status.code() != planreg::StatusCode::kDeviceError) Fail(status.message());
      std::fprintf(stderr, "falling back: %s\n", status.message().c_str());
      bans.push_back({best.kernel});
    }
    Fail(selector.Explain(problem, {.bans = bans}).reason);
  }
};

bool IsSoftmax(const std::vector<float>& input, const std::vector<float>& output) {
  for (int64_t first = 0; first < kRows * kCols; first += kCols) {
    double sum = 0;
    for (int64_t i = first; i < first + kCols; ++i) sum += std::exp(input[i]);
    for (int64_t i = first; i < first + kCols; ++i) {
      if (!(std::abs(output[i] * sum / std::exp(input[i]) - 1) < 1e-4)) return false;
    }
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s REGISTRY\n", argv[0]);
    return 2;
  }
  const auto registry = Take(planreg::Registry::Open(argv[1]));
  cl_device_id device = FindDevice(registry);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const planreg::SelectorOptions options = {Take(planreg::opencl::DescribeDevice(device))};
  Engine engine{Take(planreg::Selector::Create(registry, options)), {context, device}, queue};

  std::vector<float> input(kRows * kCols);
  for (size_t i = 0; i < input.size(); ++i) input[i] = 4 * std::sin(static_cast<float>(i));
  const size_t bytes = input.size() * sizeof(float);
  cl_mem src = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, input.data(), nullptr);
  cl_mem dst = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);

  const planreg::Dimension dimensions[] = {{"rows", kRows}, {"cols", kCols}};
  const auto problem = Take(planreg::Problem::Custom("softmax", dimensions, {}));
  const planreg::opencl::Tensor tensors[] = {{"src", src}, {"dst", dst}};
  const planreg::Candidate used = engine.LaunchBest(problem, tensors);

  std::vector<float> output(input.size());
  clEnqueueReadBuffer(queue, dst, CL_TRUE, 0, bytes, output.data(), 0, nullptr, nullptr);
  if (!IsSoftmax(input, output)) Fail("the result is wrong");
  std::printf("%s: %s, predicted %.0f ns, correct\n", problem.ToString().c_str(),
              std::string(used.kernel).c_str(), used.time_ns);

  clReleaseMemObject(dst);
  clReleaseMemObject(src);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
