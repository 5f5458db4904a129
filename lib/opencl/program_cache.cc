#include "lib/opencl/program_cache.h"

#include <filesystem>
#include <vector>

#include "lib/base/file.h"
#include "lib/opencl/sm_90a.h"

namespace planreg::opencl {
namespace {

constexpr size_t kMaxBinaryBytes = size_t{1} << 28;
constexpr size_t kChecksumDigits = 32;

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

// Null unless the file is whole: drivers may crash on a damaged binary.
Owned<cl_program> LoadBinary(const std::string& path, cl_context context, cl_device_id device,
                             const std::string& options) {
  const auto file = internal::ReadWholeFile(path, kMaxBinaryBytes);
  if (!file.ok() || file->size() <= kChecksumDigits) return nullptr;
  const std::string_view binary = std::string_view(*file).substr(kChecksumDigits);
  if (!file->starts_with(internal::ToHex(internal::HashBytes(binary)))) return nullptr;
  auto program = BuildBinary(context, device, binary, options);
  return program.ok() ? *std::move(program) : nullptr;
}

// A cache that cannot be written costs only time, so failures are not reported.
void SaveBinary(const std::filesystem::path& path, const std::string& binary) {
  if (binary.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  static_cast<void>(
      internal::ReplaceFile(path, internal::ToHex(internal::HashBytes(binary)) + binary));
}

// `path` holds the binary between runs, unless it is empty.
Result<Owned<cl_program>> LoadOrCompile(cl_context context, cl_device_id device,
                                        const std::string& source, std::string options,
                                        const std::string& path) {
  const bool is_sm_90a = TakeSm90aOption(&options);
  Owned<cl_program> program = path.empty() ? nullptr : LoadBinary(path, context, device, options);
  if (program) return program;
  const char* text = source.c_str();
  PLANREG_ASSIGN(
      program, Create("creating a program", clCreateProgramWithSource, context, 1, &text, nullptr));
  PLANREG_TRY(BuildProgram(program.get(), device, options));
  if (is_sm_90a) {
    PLANREG_ASSIGN(const std::string ptx, RetargetToSm90a(BinaryOf(program.get(), device)));
    PLANREG_ASSIGN(program, BuildBinary(context, device, ptx, options));
  }
  if (!path.empty()) SaveBinary(path, BinaryOf(program.get(), device));
  return program;
}

}  // namespace

ProgramCache::ProgramCache(cl_context context, cl_device_id device, std::string folder)
    : state_(std::make_unique<State>()) {
  if (clRetainContext(context) == CL_SUCCESS) state_->context.reset(context);
  state_->device = device;
  state_->folder = std::move(folder);
  state_->device_identity = QueryText(clGetDeviceInfo, device, CL_DEVICE_NAME) + "\n" +
                            QueryText(clGetDeviceInfo, device, CL_DRIVER_VERSION);
  state_->is_nvidia = QueryText(clGetDeviceInfo, device, CL_DEVICE_VENDOR).starts_with("NVIDIA");
}

ProgramCache::~ProgramCache() = default;
ProgramCache::ProgramCache(ProgramCache&&) noexcept = default;
ProgramCache& ProgramCache::operator=(ProgramCache&&) noexcept = default;

Result<KernelPool::Borrowed> ProgramCache::State::Borrow(const PlanStep& step) {
  std::string source;
  for (const std::string_view part : step.sources) source.append(part).push_back('\n');
  const std::string options = step.BuildOptions();
  const internal::Hash128 key =
      internal::HashBytes(device_identity + "\n" + options + "\n" + source);

  std::unique_lock finding(entries_mutex);
  Entry& entry = entries[key];
  finding.unlock();
  const std::lock_guard compiling(entry.mutex);
  if (!entry.program) {
    const std::string path = folder.empty() ? "" : folder + "/" + internal::ToHex(key) + ".bin";
    PLANREG_ASSIGN(entry.program, LoadOrCompile(context.get(), device, source, options, path));
  }
  const std::string name(step.kernel);
  std::shared_ptr<KernelPool>& pool = entry.pools[name];
  if (!pool) pool = std::make_shared<KernelPool>();
  return pool->Borrow(entry.program.get(), name);
}

size_t ProgramCache::State::ThreadLimit(cl_kernel kernel) const {
  // NVIDIA's driver answers 256 for kernels that it will launch with more, so there a launch
  // decides.
  const auto limit =
      QueryValue<size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
  return is_nvidia || limit == 0 ? SIZE_MAX : limit;
}

}  // namespace planreg::opencl
