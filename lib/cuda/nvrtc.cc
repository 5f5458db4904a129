#include "lib/cuda/nvrtc.h"

#include <vector>

#include "lib/cuda/shared_library.h"
#include "lib/launch/program_text.h"

namespace planreg::cuda {
namespace {

using NvrtcProgram = struct OpaqueNvrtcProgram*;

struct Nvrtc {
  int (*version)(int* major, int* minor);
  int (*create)(NvrtcProgram*, const char* source, const char* name, int, const char* const*,
                const char* const*);
  int (*compile)(NvrtcProgram, int option_count, const char* const* options);
  int (*log_size)(NvrtcProgram, size_t*);
  int (*log)(NvrtcProgram, char*);
  int (*binary_size)(NvrtcProgram, size_t*);
  int (*binary)(NvrtcProgram, char*);
  int (*destroy)(NvrtcProgram*);
};

Result<Nvrtc> LoadNvrtc(int newest_major) {
  constexpr int kOldestMajor = 12;
  Result<void*> library = Status(StatusCode::kDeviceError, "the driver is too old");
  for (int major = newest_major; major >= kOldestMajor && !library.ok(); --major) {
    library = OpenLibrary(fmt::format("libnvrtc.so.{}", major));
  }
  PLANREG_TRY(internal::At("there is no NVRTC to compile CUDA C++", library.status()));
  Nvrtc nvrtc{};
  PLANREG_TRY(FindFunction(*library, "nvrtcVersion", &nvrtc.version));
  PLANREG_TRY(FindFunction(*library, "nvrtcCreateProgram", &nvrtc.create));
  PLANREG_TRY(FindFunction(*library, "nvrtcCompileProgram", &nvrtc.compile));
  PLANREG_TRY(FindFunction(*library, "nvrtcGetProgramLogSize", &nvrtc.log_size));
  PLANREG_TRY(FindFunction(*library, "nvrtcGetProgramLog", &nvrtc.log));
  PLANREG_TRY(FindFunction(*library, "nvrtcGetCUBINSize", &nvrtc.binary_size));
  PLANREG_TRY(FindFunction(*library, "nvrtcGetCUBIN", &nvrtc.binary));
  PLANREG_TRY(FindFunction(*library, "nvrtcDestroyProgram", &nvrtc.destroy));
  return nvrtc;
}

std::vector<std::string> NvrtcOptions(const PlanStep& step, int compute_capability) {
  // From Hopper on, the suffix unlocks instructions of that one generation, such as wgmma.
  std::vector<std::string> options = {
      fmt::format("-arch=sm_{}{}", compute_capability, compute_capability >= 90 ? "a" : ""),
      "-std=c++20"};
  for (const Parameter& define : step.defines) {
    options.push_back(fmt::format("-D{}={:.0f}", define.name, define.value));
  }
  options.insert(options.end(), step.options.begin(), step.options.end());
  return options;
}

}  // namespace

Result<std::string> FindNvrtc(int newest_major) {
  PLANREG_ASSIGN(const Nvrtc nvrtc, LoadNvrtc(newest_major));
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

Result<std::string> CompileCudaCpp(const PlanStep& step, int compute_capability, int newest_major) {
  PLANREG_ASSIGN(const Nvrtc nvrtc, LoadNvrtc(newest_major));
  const std::vector<std::string> options = NvrtcOptions(step, compute_capability);
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());

  NvrtcProgram program = nullptr;
  if (nvrtc.create(&program, internal::JoinSources(step).c_str(), "kernel.cu", 0, nullptr,
                   nullptr) != 0) {
    return Status(StatusCode::kOutOfMemory, "NVRTC could not create a program");
  }
  const bool is_built = nvrtc.compile(program, pointers.size(), pointers.data()) == 0;
  size_t size = 0;
  (is_built ? nvrtc.binary_size : nvrtc.log_size)(program, &size);
  std::string output(size, '\0');
  (is_built ? nvrtc.binary : nvrtc.log)(program, output.data());
  nvrtc.destroy(&program);
  if (is_built) return output;
  return internal::Error(StatusCode::kDeviceError, "compiling failed:\n{}", output.c_str());
}

}  // namespace planreg::cuda
