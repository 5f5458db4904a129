#include "cuda_kernels.h"
#include "device.h"

#ifdef HAS_CUDA_TOOLKIT
#include <cuda_runtime_api.h>
#include <planreg/cuda.h>

namespace resnet {
namespace {

void Check(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

class CudaDevice : public Device {
 public:
  explicit CudaDevice(planreg::DataType type) : Device(type) {
    if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess)
      throw std::runtime_error("there is no CUDA device");
    Check(cudaSetDevice(0));
    Check(cudaStreamCreate(&stream_));
  }
  ~CudaDevice() override { cudaStreamDestroy(stream_); }

  // A graph is replayed, so the host's time for each launch does not count.
  planreg::SelectorOptions Describe() const override {
    return {.device = Take(planreg::cuda::DescribeDevice(0)),
            .price_launches = false,
            .api = planreg::Api::kCuda,
            .compilers = planreg::cuda::FindCompilers()};
  }

  Buffer Allocate(size_t bytes) override {
    void* memory = nullptr;
    Check(cudaMalloc(&memory, bytes));
    return {memory, cudaFree};
  }

  void Upload(const std::vector<float>& values, const Buffer& tensor) override {
    const size_t bytes = values.size() * sizeof(float);
    const auto floats = std::static_pointer_cast<float>(Allocate(bytes));
    Check(cudaMemcpy(floats.get(), values.data(), bytes, cudaMemcpyHostToDevice));
    EnqueueNarrowing(stream_, is_half(), floats.get(), tensor.get(), std::ssize(values));
    Finish();
  }

  std::vector<float> Download(const Buffer& tensor, int64_t elements) override {
    std::vector<float> values(elements);
    const size_t bytes = values.size() * sizeof(float);
    const auto floats = std::static_pointer_cast<float>(Allocate(bytes));
    EnqueueWidening(stream_, is_half(), tensor.get(), floats.get(), elements);
    Check(cudaMemcpy(values.data(), floats.get(), bytes, cudaMemcpyDeviceToHost));
    return values;
  }

  std::vector<Work> Prepare(std::span<const planreg::Plan> plans, std::span<const Tensors> tensors,
                            const Buffer& workspace, const std::string& cache_folder) override {
    using planreg::cuda::Launcher;
    auto programs = Take(planreg::cuda::ProgramCache::Create(cache_folder));
    const auto launchers =
        std::make_shared<std::vector<Launcher>>(Take(Launcher::PrepareAll(plans, &programs)));
    std::vector<Work> work;
    for (size_t i = 0; i < plans.size(); ++i) {
      std::vector<planreg::cuda::Tensor> named;
      for (const auto& [name, buffer] : tensors[i]) named.push_back({name, buffer.get()});
      Require((*launchers)[i].LoadWeights(stream_, named));
      work.emplace_back([this, launchers, i, named, workspace] {
        Require((*launchers)[i].Run(stream_, named, workspace.get()));
      });
    }
    return work;
  }

  void EnqueuePooling(const Layer& layer, int64_t batch, const Buffer& input,
                      const Buffer& output) override {
    EnqueueMaxPooling(stream_, is_half(), layer, batch, input.get(), output.get());
  }

  Work Record(Work work) override {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    Check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    work();
    Check(cudaStreamEndCapture(stream_, &graph));
    Check(cudaGraphInstantiate(&replay, graph));
    Check(cudaGraphDestroy(graph));
    // `work` owns the launchers, which must last as long as the graph.
    return [this, work, owned = std::shared_ptr<CUgraphExec_st>(replay, cudaGraphExecDestroy)] {
      Check(cudaGraphLaunch(owned.get(), stream_));
    };
  }

  void Finish() override { Check(cudaStreamSynchronize(stream_)); }

 private:
  bool is_half() const { return type() == planreg::DataType::kF16; }

  cudaStream_t stream_ = nullptr;
};

}  // namespace

std::unique_ptr<Device> OpenCudaDevice(planreg::DataType type) {
  return std::make_unique<CudaDevice>(type);
}

}  // namespace resnet
#else
std::unique_ptr<resnet::Device> resnet::OpenCudaDevice(planreg::DataType /*type*/) {
  throw std::runtime_error("there is no CUDA in this program, which was built without the toolkit");
}
#endif
