#include "tests/lib/cuda/stand_in/modules.h"

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <elf.h>

#include <cstring>

#include "tests/lib/cuda/stand_in/stand_in.h"

namespace planreg::testing {
namespace {

struct Pocl {
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;

  Pocl() {
    std::array<cl_platform_id, 16> platforms{};
    cl_uint count = 0;
    clGetPlatformIDs(platforms.size(), platforms.data(), &count);
    for (cl_uint i = 0; i < count && !device; ++i) {
      clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    }
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  }
};

const Pocl& ThePocl() {
  static const Pocl pocl;
  return pocl;
}

template <typename T>
T ReadAt(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// A kernel's section of attributes has a record for each parameter, with its position and size.
std::vector<size_t> ParameterSizes(std::string_view attributes) {
  constexpr char kHasPayload = 4;
  constexpr char kParameter = 0x17;
  std::vector<size_t> sizes;
  while (attributes.size() >= 4) {
    const char* record = attributes.data();
    if (record[1] == kParameter) {
      const size_t position = ReadAt<uint16_t>(record + 8);
      sizes.resize(std::max(sizes.size(), position + 1));
      sizes[position] = ReadAt<uint32_t>(record + 12) >> 18;
    }
    attributes.remove_prefix(4 + (record[0] == kHasPayload ? ReadAt<uint16_t>(record + 2) : 0));
  }
  return sizes;
}

std::map<std::string, StandInFunction> FunctionsOfElf(const char* image, int device) {
  constexpr std::string_view kPrefix = ".nv.info.";
  const auto header = ReadAt<Elf64_Ehdr>(image);
  const auto section = [&](size_t index) {
    return ReadAt<Elf64_Shdr>(image + header.e_shoff + index * header.e_shentsize);
  };
  std::map<std::string, StandInFunction> functions;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    std::string name = image + section(header.e_shstrndx).sh_offset + section(i).sh_name;
    if (!name.starts_with(kPrefix)) continue;
    name.erase(0, kPrefix.size());
    functions[name] = {name, device,
                       ParameterSizes({image + section(i).sh_offset, section(i).sh_size})};
  }
  return functions;
}

std::string WithoutNvidiaOptions(std::string options) {
  for (size_t at = options.find("-cl-nv"); at != std::string::npos; at = options.find("-cl-nv")) {
    options.erase(at, options.find(' ', at) - at);
  }
  return options;
}

}  // namespace

std::unique_ptr<StandInModule> StandInModule::Load(const char* image, int device) {
  auto module = std::make_unique<StandInModule>();
  module->device_ = device;
  const std::string_view text = image;
  if (text.starts_with(ELFMAG)) {
    module->functions_ = FunctionsOfElf(image, device);
    return module;
  }
  if (!text.starts_with(device == 1 ? ".target sm_90a\n" : ".target sm_75\n")) return nullptr;
  const size_t options_at = text.find(kOptionsMark) + kOptionsMark.size();
  const size_t source_at = text.find(kSourceMark);
  const std::string options =
      WithoutNvidiaOptions(std::string(text.substr(options_at, source_at - options_at))) +
      " -w -cl-kernel-arg-info";
  const char* source = image + source_at;
  cl_program program = clCreateProgramWithSource(ThePocl().context, 1, &source, nullptr, nullptr);
  module->program_.reset(program, clReleaseProgram);
  if (clBuildProgram(program, 0, nullptr, options.c_str(), nullptr, nullptr) != 0) return nullptr;
  return module;
}

StandInFunction* StandInModule::Find(const std::string& name) {
  if (functions_.contains(name)) return &functions_[name];
  if (!program_) return nullptr;
  cl_kernel kernel = clCreateKernel(static_cast<cl_program>(program_.get()), name.c_str(), nullptr);
  if (!kernel) return nullptr;
  StandInFunction& function = functions_[name] = {name, device_};
  function.kernel.reset(kernel, clReleaseKernel);
  std::array<char, 64> type{};
  for (cl_uint i = 0; clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_NAME, type.size(),
                                         type.data(), nullptr) == CL_SUCCESS;
       ++i) {
    const std::string_view word = type.data();
    function.is_pointer.push_back(word.ends_with('*'));
    function.parameter_sizes.push_back(word.ends_with('*') || word.ends_with("long") ? 8 : 4);
  }
  return &function;
}

bool RunOnPocl(const StandInFunction& function, const cuda::LaunchConfig& config,
               void** arguments) {
  auto* kernel = static_cast<cl_kernel>(function.kernel.get());
  for (cl_uint i = 0; i < function.parameter_sizes.size(); ++i) {
    void* pointer = function.is_pointer[i] ? *static_cast<void**>(arguments[i]) : nullptr;
    if (pointer) {
      clSetKernelArgSVMPointer(kernel, i, pointer);
    } else {
      clSetKernelArg(kernel, i, function.parameter_sizes[i], arguments[i]);
    }
  }
  std::array<size_t, 3> global{};
  std::array<size_t, 3> local{};
  for (size_t axis = 0; axis < 3; ++axis) {
    local[axis] = config.block[axis];
    global[axis] = local[axis] * config.grid[axis];
  }
  return clEnqueueNDRangeKernel(ThePocl().queue, kernel, 3, nullptr, global.data(), local.data(), 0,
                                nullptr, nullptr) == CL_SUCCESS &&
         clFinish(ThePocl().queue) == CL_SUCCESS;
}

void* AllocateShared(size_t bytes) {
  return clSVMAlloc(ThePocl().context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0);
}

void FreeShared(void* memory) { clSVMFree(ThePocl().context, memory); }

}  // namespace planreg::testing
