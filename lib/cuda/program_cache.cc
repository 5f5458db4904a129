#include "lib/cuda/program_cache.h"

#include <bit>

#include "lib/cuda/nvrtc.h"
#include "lib/launch/program_text.h"

namespace planreg::cuda {

Compilers FindCompilers() {
  const Result<const Driver*> driver = LoadDriver();
  return {.opencl_c = NvidiaOpenCl::FindLibrary().ok(),
          .cuda_cpp = driver.ok() && FindNvrtc((*driver)->cuda_version / 1000).ok()};
}

ProgramCache::ProgramCache(std::unique_ptr<State> state) : state_(std::move(state)) {}
ProgramCache::~ProgramCache() = default;
ProgramCache::ProgramCache(ProgramCache&&) noexcept = default;
ProgramCache& ProgramCache::operator=(ProgramCache&&) noexcept = default;

Result<ProgramCache> ProgramCache::Create(std::string folder) {
  PLANREG_ASSIGN(const Driver* driver, LoadDriver());
  Context context = nullptr;
  int device = 0;
  if (driver->current_context(&context) != 0 || !context) {
    return internal::Invalid("this thread has no CUDA context; call cudaSetDevice first");
  }
  PLANREG_TRY(driver->Check(driver->current_device(&device), "querying the context"));
  return ProgramCache(std::make_unique<State>(*driver, context, device, std::move(folder)));
}

ProgramCache::State::State(const Driver& loaded, Context current, int its_device,
                           std::string folder)
    : driver(loaded),
      context(current),
      device(its_device),
      opencl(driver.Attribute(device, DeviceAttribute::kPciDomain),
             driver.Attribute(device, DeviceAttribute::kPciBus)),
      programs({[this](const PlanStep&, std::string_view binary) { return Load(binary); },
                [this](const PlanStep& step) { return Compile(step); }},
               fmt::format("CUDA {} sm_{} {}", driver.cuda_version,
                           driver.ComputeCapability(device), driver.release),
               std::move(folder)) {}

Result<std::shared_ptr<void>> ProgramCache::State::Load(std::string_view binary) const {
  Module module = nullptr;
  // A copy is aligned, as the driver needs, and bytes in a registry need not be.
  PLANREG_TRY(driver.Check(driver.load_module(&module, std::string(binary).c_str()), "loading"));
  return std::shared_ptr<void>(module, [&cuda = driver, owner = context](Module loaded) {
    const ContextScope scope(cuda, owner);
    cuda.unload_module(loaded);
  });
}

Result<internal::LoadedProgram> ProgramCache::State::Compile(const PlanStep& step) {
  PLANREG_ASSIGN(std::string binary, step.api == Api::kCuda
                                         ? CompileCudaCpp(step, driver.ComputeCapability(device),
                                                          driver.cuda_version / 1000)
                                         : CompileOpenClC(step));
  PLANREG_ASSIGN(std::shared_ptr<void> module, Load(binary));
  return internal::LoadedProgram{std::move(module), std::move(binary)};
}

Result<std::string> ProgramCache::State::CompileOpenClC(const PlanStep& step) {
  std::string options = step.BuildOptions();
  const bool needs_sm_90a = internal::TakeSm90aOption(&options);
  PLANREG_ASSIGN(std::string ptx, opencl.CompileToPtx(internal::JoinSources(step), options));
  // Only that target lets a kernel's own arrays pass 48 KiB, which OpenCL allows any kernel there.
  if (needs_sm_90a || driver.ComputeCapability(device) == 90) {
    PLANREG_ASSIGN(ptx, internal::RetargetToSm90a(std::move(ptx), needs_sm_90a));
  }
  PLANREG_ASSIGN(ptx, AdaptPtxToCuda(ptx));
  return Assemble(std::move(ptx));
}

// Loading PTX would compile it too, but only the linker hands back the machine code.
Result<std::string> ProgramCache::State::Assemble(std::string ptx) const {
  std::array<char, 4096> log{};
  LinkOption options[] = {LinkOption::kErrorLog, LinkOption::kErrorLogSize, LinkOption::kTarget};
  // The driver takes numbers in place of pointers.
  void* values[] = {log.data(), std::bit_cast<void*>(log.size() - 1),
                    std::bit_cast<void*>(kSm90aTarget)};
  // Left to itself, the linker ignores the suffix of the PTX's target.
  const unsigned count = driver.ComputeCapability(device) == 90 ? 3 : 2;
  Linker linker = nullptr;
  PLANREG_TRY(driver.Check(driver.create_linker(count, options, values, &linker), "assembling"));
  void* binary = nullptr;
  size_t size = 0;
  int code = driver.add_to_linker(linker, kPtxInput, ptx.data(), ptx.size() + 1, "kernel.ptx", 0,
                                  nullptr, nullptr);
  if (code == 0) code = driver.link(linker, &binary, &size);
  std::string machine_code = code == 0 ? std::string(static_cast<char*>(binary), size) : "";
  driver.destroy_linker(linker);
  if (code == 0) return machine_code;
  const Status failure = driver.Check(code, "assembling");
  return internal::Error(failure.code(), "{}\n{}", failure.message(), log.data());
}

}  // namespace planreg::cuda
