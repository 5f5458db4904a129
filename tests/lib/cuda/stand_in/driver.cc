// Stands in for libcuda.so.1. Every call ends its work before it returns.
#include <chrono>
#include <cstring>
#include <mutex>

#include "tests/lib/cuda/stand_in/modules.h"
#include "tests/lib/cuda/stand_in/stand_in.h"

using namespace planreg::cuda;
using namespace planreg::testing;

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kInvalidValue = 1;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidContext = 201;
constexpr int kNoBinary = 209;
constexpr int kInvalidPtx = 218;
constexpr int kNotFound = 500;

int contexts[] = {0, 1};  // Each holds its device's number.
thread_local int* current = nullptr;
std::mutex driver_mutex;
DriverRecord record;

// Counts the call, and keeps other threads out until it ends.
std::unique_lock<std::mutex> Enter(const char* symbol) {
  std::unique_lock lock(driver_mutex);
  ++record.calls[symbol];
  return lock;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): A device address is a host pointer here.
void* At(Address address) { return reinterpret_cast<void*>(address); }
StandInFunction& Of(Function function) { return *reinterpret_cast<StandInFunction*>(function); }
Clock::time_point& Of(Event event) { return *reinterpret_cast<Clock::time_point*>(event); }
std::string& Of(Linker linker) { return *reinterpret_cast<std::string*>(linker); }

template <typename T, typename Value>
int Give(T* target, Value value) {
  *target = value;
  return 0;
}

int Copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

int Record(EncodedTensorMap* map, const RecordedTensorMap& fields) {
  if (fields.address % 16 != 0 || fields.first_stride % 16 != 0) return kInvalidValue;
  return Copy(map, &fields, sizeof fields);
}

}  // namespace

extern "C" {

// With these, a definition of other parameters does not compile.
#define PLANREG_DECLARE(name, symbol, ...) int symbol(__VA_ARGS__);
PLANREG_CUDA_FUNCTIONS(PLANREG_DECLARE)

void TakeDriverRecord(DriverRecord* taken) {
  const std::lock_guard lock(driver_mutex);
  *taken = std::exchange(record, {});
}

int cuInit(unsigned) { return 0; }
// NVRTC looks here for the driver's cache of programs.
int cuGetExportTable(const void**, const void*) { return kNotFound; }
int cuDriverGetVersion(int* version) { return Give(version, 13000); }
int cuGetErrorName(int code, const char** name) {
  return code == kNoBinary ? Give(name, "CUDA_ERROR_NO_BINARY_FOR_GPU") : kInvalidValue;
}

int cuDeviceGetCount(int* count) { return Give(count, 2); }
int cuDeviceGet(int* device, int ordinal) {
  return ordinal == 0 || ordinal == 1 ? Give(device, ordinal) : kInvalidDevice;
}
int cuDeviceGetName(char* name, int size, int device) {
  std::strncpy(name, device == 1 ? "Stand-in Hopper" : "Stand-in Turing", size);
  return 0;
}
int cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int device) {
  using enum DeviceAttribute;
  const std::map<DeviceAttribute, std::array<int, 2>> values = {
      {kMaxThreads, {1024, 1024}},  {kMaxStaticSharedBytes, {48 << 10, 48 << 10}},
      {kMultiprocessors, {2, 132}}, {kPciBus, {0, 0}},
      {kPciDomain, {0, 1}},         {kCapabilityMajor, {7, 9}},
      {kCapabilityMinor, {5, 0}},   {kMaxSharedBytes, {64 << 10, 227 << 10}}};
  return Give(value, values.at(attribute).at(device));
}
int cuDeviceTotalMem_v2(size_t* bytes, int) { return Give(bytes, size_t{2} << 30); }

int cuDevicePrimaryCtxRetain(Context* context, int device) {
  return Give(context, reinterpret_cast<Context>(&contexts[device]));
}
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxGetCurrent(Context* context) { return Give(context, reinterpret_cast<Context>(current)); }
int cuCtxGetDevice(int* device) { return current ? Give(device, *current) : kInvalidContext; }
int cuCtxSetCurrent(Context context) { return Give(&current, reinterpret_cast<int*>(context)); }

int cuLinkCreate_v2(unsigned, LinkOption*, void**, Linker* linker) {
  const auto lock = Enter(__func__);
  return current ? Give(linker, reinterpret_cast<Linker>(new std::string)) : kInvalidContext;
}
int cuLinkAddData_v2(Linker linker, int, void* ptx, size_t size, const char*, unsigned, LinkOption*,
                     void**) {
  Of(linker).assign(static_cast<char*>(ptx), size);
  return Of(linker).find("%envreg") == std::string::npos ? 0 : kInvalidPtx;
}
int cuLinkComplete(Linker linker, void** binary, size_t* size) {
  return Give(binary, Of(linker).data()) + Give(size, Of(linker).size());
}
int cuLinkDestroy(Linker linker) { return delete &Of(linker), 0; }

int cuModuleLoadData(Module* module, const void* image) {
  const auto lock = Enter(__func__);
  if (!current) return kInvalidContext;
  auto loaded = StandInModule::Load(static_cast<const char*>(image), *current);
  return loaded ? Give(module, reinterpret_cast<Module>(loaded.release())) : kNoBinary;
}
int cuModuleUnload(Module module) {
  const auto lock = Enter(__func__);
  return delete reinterpret_cast<StandInModule*>(module), 0;
}
int cuModuleGetFunction(Function* function, Module module, const char* name) {
  const auto lock = Enter(__func__);
  StandInFunction* found = reinterpret_cast<StandInModule*>(module)->Find(name);
  return found ? Give(function, reinterpret_cast<Function>(found)) : kNotFound;
}
int cuFuncGetAttribute(int* value, FunctionAttribute attribute, Function) {
  return Give(value, attribute == FunctionAttribute::kMaxThreads ? 1024 : 0);
}
int cuFuncSetAttribute(Function function, FunctionAttribute, int bytes) {
  const auto lock = Enter(__func__);
  return Give(&Of(function).max_dynamic_bytes, bytes);
}
int cuFuncGetParamInfo(Function function, size_t index, size_t*, size_t* size) {
  const std::vector<size_t>& sizes = Of(function).parameter_sizes;
  return index < sizes.size() ? Give(size, sizes[index]) : kInvalidValue;
}

int cuLaunchKernelEx(const LaunchConfig* config, Function handle, void** arguments, void**) {
  const auto lock = Enter(__func__);
  const StandInFunction& function = Of(handle);
  if (!current || *current != function.device) return kInvalidContext;
  if (static_cast<int>(config->shared_bytes) > function.max_dynamic_bytes) return kInvalidValue;
  if (function.kernel) return RunOnPocl(function, *config, arguments) ? 0 : kInvalidValue;
  record.last_launch = {
      function.name, *config, {config->attributes, config->attributes + config->attribute_count}};
  for (const size_t size : function.parameter_sizes) {
    record.last_launch.arguments.emplace_back(static_cast<char*>(*arguments++), size);
  }
  return 0;
}

int cuTensorMapEncodeTiled(EncodedTensorMap* map, int type, uint32_t rank, Address address,
                           const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                           const uint32_t*, int, int swizzle, int promotion, int) {
  return Record(map, {address,
                      UINT64_MAX,
                      type,
                      static_cast<int>(rank),
                      swizzle,
                      promotion,
                      {sizes[0], sizes[1]},
                      strides[0],
                      {box[0], box[1]},
                      0,
                      0});
}
int cuTensorMapEncodeIm2col(EncodedTensorMap* map, int type, uint32_t rank, Address address,
                            const uint64_t* sizes, const uint64_t* strides, const int* lower,
                            const int* upper, uint32_t channels, uint32_t pixels, const uint32_t*,
                            int, int swizzle, int promotion, int) {
  return Record(map, {address,
                      UINT64_MAX,
                      type,
                      static_cast<int>(rank),
                      swizzle,
                      promotion,
                      {sizes[0], sizes[1]},
                      strides[0],
                      {channels, pixels},
                      lower[0],
                      upper[0]});
}

int cuMemAlloc_v2(Address* address, size_t bytes) {
  const auto lock = Enter(__func__);
  if (!current) return kInvalidContext;
  *address = reinterpret_cast<Address>(AllocateShared(bytes));
  return *address == 0 ? kOutOfMemoryCode : 0;
}
int cuMemFree_v2(Address address) {
  const auto lock = Enter(__func__);
  return FreeShared(At(address)), 0;
}
int cuMemsetD8Async(Address address, unsigned char value, size_t bytes, Stream) {
  const auto lock = Enter(__func__);
  return std::memset(At(address), value, bytes), 0;
}
int cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Stream) {
  return Copy(At(to), from, bytes);
}
int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream) {
  return Copy(to, At(from), bytes);
}

int cuStreamCreate(Stream* stream, unsigned) {
  return Give(stream, reinterpret_cast<Stream>(current));
}
int cuStreamDestroy_v2(Stream) { return 0; }
int cuStreamSynchronize(Stream) { return Enter(__func__), 0; }
int cuEventCreate(Event* event, unsigned) {
  return Give(event, reinterpret_cast<Event>(new Clock::time_point));
}
int cuEventDestroy_v2(Event event) { return delete &Of(event), 0; }
int cuEventRecord(Event event, Stream) { return Give(&Of(event), Clock::now()); }
int cuEventElapsedTime(float* milliseconds, Event start, Event end) {
  return Give(milliseconds, std::chrono::duration<float, std::milli>(Of(end) - Of(start)).count());
}

}  // extern "C"
