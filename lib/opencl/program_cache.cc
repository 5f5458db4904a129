#include "lib/opencl/program_cache.h"

#include <vector>

#include "lib/launch/program_text.h"

namespace planreg::opencl {
namespace {

Status BuildProgram(cl_program program, cl_device_id device, const std::string& options) {
  Status status =
      Check(clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr), "compiling");
  if (status.ok()) return {};
  return internal::Error(status.code(), "{}\n{}", status.message(),
                         QueryText(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
}

Result<Owned<cl_program>> BuildBinary(cl_context context, cl_device_id device,
                                      std::string_view binary, const std::string& options) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  PLANREG_ASSIGN(Owned<cl_program> program, Create("loading", clCreateProgramWithBinary, context, 1,
                                                   &device, &size, &bytes, nullptr));
  PLANREG_TRY(BuildProgram(program.get(), device, options));
  return program;
}

// Empty if the driver gives none. It lists a binary for each device of the context, though some
// list only those that the program was built for.
std::string BinaryOf(cl_program program, cl_device_id device) {
  const size_t count = QueryValue<cl_uint>(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  const auto query = [&](cl_program_info name, auto* list) {
    return clGetProgramInfo(program, name, std::span(*list).size_bytes(), list->data(), nullptr) ==
           CL_SUCCESS;
  };
  std::vector<cl_device_id> devices(count);
  std::vector<size_t> sizes(count);
  if (!query(CL_PROGRAM_DEVICES, &devices) || !query(CL_PROGRAM_BINARY_SIZES, &sizes)) return {};
  std::vector<std::string> binaries(count);
  std::vector<char*> targets(count);
  size_t ours = 0;
  for (size_t i = 0; i < count; ++i) {
    binaries[i].resize(sizes[i]);
    targets[i] = binaries[i].data();
    if (devices[i] == device && sizes[i] > 0) ours = i;
  }
  return count > 0 && query(CL_PROGRAM_BINARIES, &targets) ? std::move(binaries[ours]) : "";
}

Result<Owned<cl_program>> BuildSource(cl_context context, cl_device_id device,
                                      const PlanStep& step) {
  std::string options = step.BuildOptions();
  const bool is_sm_90a = internal::TakeSm90aOption(&options);
  const std::string source = internal::JoinSources(step);
  const char* text = source.c_str();
  PLANREG_ASSIGN(Owned<cl_program> program, Create("creating a program", clCreateProgramWithSource,
                                                   context, 1, &text, nullptr));
  PLANREG_TRY(BuildProgram(program.get(), device, options));
  if (!is_sm_90a) return program;
  PLANREG_ASSIGN(const std::string ptx,
                 internal::RetargetToSm90a(BinaryOf(program.get(), device), true));
  return BuildBinary(context, device, ptx, options);
}

// Some drivers compile further when asked for a binary, so that is done only to keep it.
internal::ProgramLoader LoaderFor(cl_context context, cl_device_id device, bool keeps_binaries) {
  return {[=](const PlanStep& step, std::string_view binary) -> Result<std::shared_ptr<void>> {
            std::string options = step.BuildOptions();
            internal::TakeSm90aOption(&options);
            PLANREG_ASSIGN(Owned<cl_program> program,
                           BuildBinary(context, device, binary, options));
            return std::shared_ptr<void>(std::move(program));
          },
          [=](const PlanStep& step) -> Result<internal::LoadedProgram> {
            PLANREG_ASSIGN(Owned<cl_program> program, BuildSource(context, device, step));
            std::string binary = keeps_binaries ? BinaryOf(program.get(), device) : "";
            return internal::LoadedProgram{std::move(program), std::move(binary)};
          }};
}

}  // namespace

ProgramCache::ProgramCache(cl_context context, cl_device_id device, std::string folder)
    : state_(std::make_unique<State>()) {
  if (clRetainContext(context) == CL_SUCCESS) state_->context.reset(context);
  state_->device = device;
  state_->is_nvidia = QueryText(clGetDeviceInfo, device, CL_DEVICE_VENDOR).starts_with("NVIDIA");
  internal::ProgramLoader loader = LoaderFor(state_->context.get(), device, !folder.empty());
  state_->programs.emplace(std::move(loader),
                           QueryText(clGetDeviceInfo, device, CL_DEVICE_NAME) + "\n" +
                               QueryText(clGetDeviceInfo, device, CL_DRIVER_VERSION),
                           std::move(folder));
}

ProgramCache::~ProgramCache() = default;
ProgramCache::ProgramCache(ProgramCache&&) noexcept = default;
ProgramCache& ProgramCache::operator=(ProgramCache&&) noexcept = default;

Result<KernelPool::Borrowed> ProgramCache::State::Borrow(const PlanStep& step) {
  if (step.api != Api::kOpenCl) {
    return Status(StatusCode::kUnsupported, "it is in CUDA C++, which only planreg::cuda launches");
  }
  PLANREG_ASSIGN(const internal::LoadedProgram* program, programs->Get(step));
  const std::string name(step.kernel);
  std::unique_lock finding(pools_mutex);
  std::shared_ptr<KernelPool>& pool = pools[{program, name}];
  if (!pool) pool = std::make_shared<KernelPool>();
  finding.unlock();
  return pool->Borrow(static_cast<cl_program>(program->handle.get()), name);
}

Result<std::string> ProgramCache::State::Binary(const PlanStep& step) {
  PLANREG_ASSIGN(const internal::LoadedProgram* program, programs->Get(step));
  std::string binary = program->binary;
  if (binary.empty()) binary = BinaryOf(static_cast<cl_program>(program->handle.get()), device);
  if (binary.empty()) return Status(StatusCode::kUnsupported, "the driver gives no binaries");
  return binary;
}

size_t ProgramCache::State::ThreadLimit(cl_kernel kernel) const {
  // NVIDIA's driver answers 256 for kernels that it will launch with more, so there a launch
  // decides.
  const auto limit =
      QueryValue<size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
  return is_nvidia || limit == 0 ? SIZE_MAX : limit;
}

}  // namespace planreg::opencl
