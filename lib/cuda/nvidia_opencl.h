// Compiles OpenCL C to PTX with the compiler in NVIDIA's driver. Containers often have that library
// but no file that tells an OpenCL loader of it, so it is loaded directly.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "planreg/status.h"

namespace planreg::cuda {

// Where each function lies in the table that every OpenCL object starts with a pointer to.
enum class OpenClEntry : uint8_t {
  kGetDeviceIds = 2,
  kGetDeviceInfo = 3,
  kCreateContext = 4,
  kReleaseContext = 7,
  kCreateProgramWithSource = 26,
  kReleaseProgram = 29,
  kBuildProgram = 30,
  kGetProgramInfo = 32,
  kGetProgramBuildInfo = 33,
};

// Any thread may use it. The driver compiles one program at a time.
class NvidiaOpenCl {
 public:
  static Result<void*> FindLibrary();

  // For the device at that PCI address. The first compilation makes an OpenCL context there.
  NvidiaOpenCl(int pci_domain, int pci_bus) : pci_domain_(pci_domain), pci_bus_(pci_bus) {}

  Result<std::string> CompileToPtx(const std::string& source, const std::string& options);

 private:
  Status Connect();

  int pci_domain_;
  int pci_bus_;
  std::mutex mutex_;
  void* device_ = nullptr;
  std::shared_ptr<void> context_;
};

// OpenCL's PTX reads its grid's offsets and size from registers that a CUDA launch does not set.
Result<std::string> AdaptPtxToCuda(std::string_view ptx);

}  // namespace planreg::cuda
