// The operator planreg::run, which launches a layer with no Python on the way. It reaches PyTorch
// through its stable C interface, found at run time, so that building needs no PyTorch.
#include <shared_mutex>

#include "lib/cuda/shared_library.h"
#include "python/binding/engine.h"
#include "python/binding/module.h"

namespace planreg::python {
namespace {

using Handle = void*;
using Value = uint64_t;  // PyTorch's StableIValue: an integer, or a handle that its holder owns.
using BoxedKernel = void (*)(Value* stack, uint64_t arguments, uint64_t results);

constexpr uint64_t kInterfaceVersion = uint64_t{2} << 56 | uint64_t{10} << 48;
constexpr size_t kMaxInputs = 3 + kMaxPostOps;

// Each gives 0 for success, but for the last two, which give constants.
#define PLANREG_TORCH_FUNCTIONS(X)                                                                 \
  X(open_library, aoti_torch_library_init_impl, const char*, const char*, const char*, uint32_t,   \
    Handle*)                                                                                       \
  X(implement, torch_library_impl, Handle, const char*, BoxedKernel, uint64_t)                     \
  X(dispatch, torch_call_dispatcher, const char*, const char*, Value*, uint64_t)                   \
  X(list_size, torch_list_size, Handle, size_t*)                                                   \
  X(list_item, torch_list_get_item, Handle, size_t, Value*)                                        \
  X(delete_list, torch_delete_list, Handle)                                                        \
  X(delete_tensor, aoti_torch_delete_tensor_object, Handle)                                        \
  X(data, aoti_torch_get_data_ptr, Handle, void**)                                                 \
  X(rank, aoti_torch_get_dim, Handle, int64_t*)                                                    \
  X(sizes, aoti_torch_get_sizes, Handle, int64_t**)                                                \
  X(type, aoti_torch_get_dtype, Handle, int32_t*)                                                  \
  X(device_type, aoti_torch_get_device_type, Handle, int32_t*)                                     \
  X(device_index, aoti_torch_get_device_index, Handle, int32_t*)                                   \
  X(allocate, aoti_torch_empty_strided, int64_t, const int64_t*, const int64_t*, int32_t, int32_t, \
    int32_t, Handle*)                                                                              \
  X(byte_type, aoti_torch_dtype_uint8, void)                                                       \
  X(cuda_type, aoti_torch_device_type_cuda, void)

struct Torch {
#define PLANREG_MEMBER(name, symbol, ...) int32_t (*name)(__VA_ARGS__) = nullptr;
  PLANREG_TORCH_FUNCTIONS(PLANREG_MEMBER)
#undef PLANREG_MEMBER
  int32_t (*current_stream)(int32_t device_index, cuda::Stream*) = nullptr;

  std::shared_mutex mutex;
  std::map<int64_t, std::shared_ptr<Layer>> layers;
};

// A boxed kernel is given no state. This is never destroyed, since PyTorch keeps the kernel.
Torch& torch = *new Torch;

struct DeleteTensor {
  void operator()(Handle tensor) const { torch.delete_tensor(tensor); }
};
using OwnedTensor = std::unique_ptr<void, DeleteTensor>;

void* DataOf(Handle tensor) {
  void* data = nullptr;
  if (tensor) torch.data(tensor, &data);
  return data;
}

struct Place {
  int32_t device_type = 0;
  int32_t device_index = 0;

  // The second axis is innermost: channels last, or row-major.
  OwnedTensor Allocate(int64_t rank, const Extents& sizes, int32_t type) const {
    Extents strides = {};
    int64_t stride = 1;
    if (rank > 1) strides[1] = std::exchange(stride, sizes[1]);
    for (int64_t axis = rank - 1; axis >= 0; --axis) {
      if (axis != 1) strides[axis] = std::exchange(stride, stride * sizes[axis]);
    }
    Handle tensor = nullptr;
    if (torch.allocate(rank, sizes.data(), strides.data(), type, device_type, device_index,
                       &tensor) != 0) {
      // The interface drops PyTorch's own exception. Programs that retry look for these words.
      throw std::runtime_error("CUDA out of memory. planreg could not allocate a layer's tensor.");
    }
    return OwnedTensor(tensor);
  }
};

// Gives the result, or null if the layer has no launcher for these tensors.
OwnedTensor Launch(Layer& layer, std::span<const Handle> inputs) {
  int64_t rank = 0;
  int64_t* given_sizes = nullptr;
  torch.rank(inputs[0], &rank);
  torch.sizes(inputs[0], &given_sizes);
  Extents sizes = {};
  std::copy_n(given_sizes, rank, sizes.begin());
  const std::shared_ptr<const Choice> choice = layer.Find(sizes);
  if (!choice->launcher) return nullptr;

  int32_t type = 0;
  Place place;
  torch.type(inputs[0], &type);
  torch.device_type(inputs[0], &place.device_type);
  torch.device_index(inputs[0], &place.device_index);
  OwnedTensor result = place.Allocate(rank, layer.ResultSizes(sizes), type);
  // PyTorch's allocator hands this out again only to later work on the same stream.
  const auto bytes = static_cast<int64_t>(choice->workspace_bytes);
  const OwnedTensor workspace = bytes ? place.Allocate(1, {bytes}, torch.byte_type()) : nullptr;

  cuda::Tensor tensors[kMaxInputs + 1] = {{"dst", DataOf(result.get())}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors[i + 1] = {layer.tensors()[i], DataOf(inputs[i])};
  }
  cuda::Stream stream = nullptr;
  if (place.device_type == torch.cuda_type()) torch.current_stream(place.device_index, &stream);
  const Status status = choice->launcher->Run(stream, tensors, DataOf(workspace.get()));
  if (status.ok()) return result;
  layer.NoteFailure(status.message());
  return nullptr;
}

// The stack holds the layer's number and the list of its inputs.
void Run(Value* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  std::shared_lock lock(torch.mutex);
  Layer& layer = *torch.layers.at(static_cast<int64_t>(stack[0]));
  lock.unlock();
  const auto list = std::bit_cast<Handle>(stack[1]);
  size_t count = 0;
  torch.list_size(list, &count);
  if (count != layer.tensors().size()) throw std::invalid_argument("the layer has other inputs");
  Handle inputs[kMaxInputs] = {};
  for (size_t i = 0; i < count; ++i) {
    Value item = 0;
    torch.list_item(list, i, &item);
    inputs[i] = std::bit_cast<Handle>(item);
  }
  const auto release = [&] {
    std::for_each_n(inputs, count, DeleteTensor());
    torch.delete_list(list);
  };
  OwnedTensor result;
  try {
    result = Launch(layer, {inputs, count});
  } catch (...) {
    release();
    throw;
  }
  if (result) {
    release();
    stack[0] = std::bit_cast<Value>(result.release());
  } else if (torch.dispatch("planreg::run_by_pytorch", "", stack, kInterfaceVersion) != 0) {
    throw std::runtime_error("PyTorch's operator failed on " + layer.latest()->problem);
  }
}

// PyTorch must be loaded, and the operator defined.
Status ImplementOperator() {
  PLANREG_ASSIGN(void* library, cuda::OpenLibrary("libtorch_cpu.so"));
#define PLANREG_FIND(name, symbol, ...) \
  PLANREG_TRY(cuda::FindFunction(library, #symbol, &torch.name));
  PLANREG_TORCH_FUNCTIONS(PLANREG_FIND)
#undef PLANREG_FIND
  if (const Result<void*> gpu = cuda::OpenLibrary("libtorch_cuda.so"); gpu.ok()) {
    PLANREG_TRY(
        cuda::FindFunction(*gpu, "aoti_torch_get_current_cuda_stream", &torch.current_stream));
  }
  // Tensors in the host's memory come only from tests, under a driver that runs plans there.
  for (const char* key : {"CUDA", "CPU"}) {
    Handle kernels = nullptr;
    if (torch.open_library("planreg", key, __FILE__, __LINE__, &kernels) != 0 ||
        torch.implement(kernels, "run", Run, kInterfaceVersion) != 0) {
      return {StatusCode::kUnsupported, "PyTorch refused the operator"};
    }
  }
  return {};
}

}  // namespace

void BindTorch(nb::module_& module) {
  module.def("implement_torch_operator", [] {
    Check(internal::At("planreg needs PyTorch 2.11 or later", ImplementOperator()));
  });
  module.def("cuda_device",
             [](int ordinal) { return FieldsOf(Take(cuda::DescribeDevice(ordinal))); });
  module.def("cuda_compilers", [] {
    const Compilers compilers = cuda::FindCompilers();
    return std::pair(compilers.opencl_c, compilers.cuda_cpp);
  });

  nb::class_<Engine>(module, "Engine")
      .def_static(
          "create",
          [](const std::vector<Registry>& layers, int ordinal, bool price_launches,
             const std::filesystem::path& cache_folder) {
            return Take(Engine::Create(layers, ordinal, price_launches, cache_folder));
          },
          WithoutGil())
      .def("assess",
           [](const Engine& self, const Problem& problem) {
             const Estimate best = Take(self.Assess(problem));
             return std::tuple(best.kernel, best.time_ns, best.launches, best.weight_axes);
           })
      .def("stop", &Engine::Stop, WithoutGil());

  const auto pad = [](const std::vector<int64_t>& sizes) {
    Extents extents = {};
    std::copy_n(sizes.begin(), std::min(sizes.size(), extents.size()), extents.begin());
    return extents;
  };
  nb::class_<Layer>(module, "Layer")
      .def_static("add",
                  [](int64_t number, std::shared_ptr<Engine> engine, std::string pattern,
                     std::vector<Layer::AxisRule> rules, std::vector<std::string> tensors,
                     std::string weight_axes) {
                    const std::lock_guard lock(torch.mutex);
                    return torch.layers[number] = std::make_shared<Layer>(
                               std::move(engine), std::move(pattern), std::move(rules),
                               std::move(tensors), std::move(weight_axes));
                  })
      .def(
          "start",
          [=](Layer& self, const std::vector<int64_t>& sizes) { self.Find(pad(sizes), true); },
          WithoutGil())
      .def(
          "settle",
          [=](Layer& self, const std::vector<int64_t>& sizes) { self.Settle(pad(sizes)); },
          WithoutGil())
      .def("latest", [](Layer& self) {
        const std::shared_ptr<const Choice> choice = self.latest();
        return std::tuple(choice->problem, choice->kernel, choice->obstacle);
      });
}

}  // namespace planreg::python
