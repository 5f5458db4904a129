#include "lib/cuda/nvidia_opencl.h"

#include <array>
#include <charconv>

#include "lib/cuda/shared_library.h"

namespace planreg::cuda {
namespace {

constexpr uint64_t kGpuDevices = 4;
constexpr uint32_t kPciBusInfo = 0x4008;
constexpr uint32_t kPciDomainInfo = 0x400A;
constexpr uint32_t kBinarySizesInfo = 0x1165;
constexpr uint32_t kBinariesInfo = 0x1166;
constexpr uint32_t kBuildLogInfo = 0x1183;

// Calls a function from `owner`'s table. The arguments' types must be those of its parameters.
template <typename Returned = int32_t, typename... Args>
Returned CallOpenCl(void* owner, OpenClEntry entry, Args... args) {
  void* function = (*static_cast<void***>(owner))[static_cast<size_t>(entry)];
  return reinterpret_cast<Returned (*)(Args...)>(function)(args...);
}

std::shared_ptr<void> Releasing(void* object, OpenClEntry release) {
  return {object, [release](void* held) {
            if (held) CallOpenCl(held, release, held);
          }};
}

Status OpenClFailure(std::string_view action, int32_t code, std::string_view log = {}) {
  return internal::Error(StatusCode::kDeviceError, "{} failed: OpenCL error {}{}{}", action, code,
                         log.empty() ? "" : "\n", log);
}

std::string BuildLogOf(void* program, void* device) {
  const auto query = [&](size_t capacity, char* text, size_t* size) {
    CallOpenCl(program, OpenClEntry::kGetProgramBuildInfo, program, device, kBuildLogInfo, capacity,
               text, size);
  };
  size_t size = 0;
  query(0, nullptr, &size);
  std::string log(size, '\0');
  query(size, log.data(), nullptr);
  return log.substr(0, log.find('\0'));
}

std::string PtxOf(void* program) {
  const auto query = [&](uint32_t name, auto* value) {
    CallOpenCl(program, OpenClEntry::kGetProgramInfo, program, name, sizeof *value, value, nullptr);
  };
  size_t size = 0;
  query(kBinarySizesInfo, &size);
  std::string ptx(size, '\0');
  char* target = ptx.data();
  query(kBinariesInfo, &target);
  return ptx.substr(0, ptx.find('\0'));
}

}  // namespace

Result<void*> NvidiaOpenCl::FindLibrary() {
  return internal::At("the driver has no compiler for OpenCL C",
                      OpenLibrary("libnvidia-opencl.so.1"));
}

Status NvidiaOpenCl::Connect() {
  PLANREG_ASSIGN(void* library, FindLibrary());
  void* (*find_extension)(const char*) = nullptr;
  PLANREG_TRY(FindFunction(library, "clGetExtensionFunctionAddress", &find_extension));
  const auto list_platforms = reinterpret_cast<int32_t (*)(uint32_t, void**, uint32_t*)>(
      find_extension("clIcdGetPlatformIDsKHR"));
  void* platform = nullptr;
  int32_t code = list_platforms ? list_platforms(1, &platform, nullptr) : -1;
  if (code != 0) return OpenClFailure("starting NVIDIA's OpenCL", code);

  std::array<void*, 64> devices{};
  CallOpenCl(platform, OpenClEntry::kGetDeviceIds, platform, kGpuDevices, uint32_t{devices.size()},
             devices.data(), nullptr);
  for (void* device : devices) {
    if (!device) break;
    const auto fact = [device](uint32_t name) {
      int value = -1;
      CallOpenCl(device, OpenClEntry::kGetDeviceInfo, device, name, sizeof value, &value, nullptr);
      return value;
    };
    // In virtual machines, cards often differ only in their domain.
    if (fact(kPciBusInfo) == pci_bus_ && (!device_ || fact(kPciDomainInfo) == pci_domain_))
      device_ = device;
  }
  if (!device_) {
    return internal::Error(StatusCode::kDeviceError, "NVIDIA's OpenCL has no device on PCI bus {}",
                           pci_bus_);
  }
  void* context = CallOpenCl<void*>(device_, OpenClEntry::kCreateContext, nullptr, uint32_t{1},
                                    &device_, nullptr, nullptr, &code);
  context_ = Releasing(context, OpenClEntry::kReleaseContext);
  return context ? Status() : OpenClFailure("creating a context to compile in", code);
}

Result<std::string> NvidiaOpenCl::CompileToPtx(const std::string& source,
                                               const std::string& options) {
  {
    const std::lock_guard lock(mutex_);
    if (!context_) PLANREG_TRY(Connect());
  }
  const char* text = source.c_str();
  int32_t code = 0;
  const std::shared_ptr<void> owned =
      Releasing(CallOpenCl<void*>(device_, OpenClEntry::kCreateProgramWithSource, context_.get(),
                                  uint32_t{1}, &text, nullptr, &code),
                OpenClEntry::kReleaseProgram);
  void* program = owned.get();
  if (!program) return OpenClFailure("creating a program", code);
  code = CallOpenCl(program, OpenClEntry::kBuildProgram, program, uint32_t{1}, &device_,
                    options.c_str(), nullptr, nullptr);
  if (code != 0) return OpenClFailure("compiling", code, BuildLogOf(program, device_));
  return PtxOf(program);
}

Result<std::string> AdaptPtxToCuda(std::string_view ptx) {
  constexpr std::string_view kRegister = "%envreg";
  // The first work-group, the first work-item, the number of work-groups, and the grid's rank.
  constexpr std::string_view kValues[] = {"0", "0",         "0",         "0",         "0",
                                          "0", "%nctaid.x", "%nctaid.y", "%nctaid.z", "3"};
  std::string adapted;
  for (size_t at = ptx.find(kRegister); at != std::string_view::npos; at = ptx.find(kRegister)) {
    size_t number = std::size(kValues);
    const char* end =
        std::from_chars(ptx.data() + at + kRegister.size(), ptx.data() + ptx.size(), number).ptr;
    if (number >= std::size(kValues)) {
      return internal::Error(StatusCode::kUnsupported,
                             "the program reads {}, which only an OpenCL launch sets",
                             ptx.substr(at, end - ptx.data() - at));
    }
    adapted.append(ptx.substr(0, at)).append(kValues[number]);
    ptx.remove_prefix(end - ptx.data());
  }
  return adapted.append(ptx);
}

}  // namespace planreg::cuda
