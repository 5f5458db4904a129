#include "lib/opencl/handles.h"

namespace planreg::opencl {
namespace {

uint64_t QueryComputeCapability(cl_device_id device) {
  constexpr cl_device_info kMajor = 0x4000;
  constexpr cl_device_info kMinor = 0x4001;
  const std::string extensions = QueryText(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
  if (extensions.find("cl_nv_device_attribute_query") == std::string::npos) return 0;
  return 10 * QueryValue<cl_uint>(clGetDeviceInfo, device, kMajor) +
         QueryValue<cl_uint>(clGetDeviceInfo, device, kMinor);
}

// NVIDIA's driver states the limit on local arguments, of which plans have none. On Hopper, a
// kernel's own arrays may fill the multiprocessor's memory.
uint64_t QueryLocalBytes(cl_device_id device) {
  if (QueryComputeCapability(device) == 90) return uint64_t{227} * 1024;
  return QueryValue<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE);
}

}  // namespace

Status Check(cl_int code, std::string_view action) {
  if (code == CL_SUCCESS) return {};
#define PLANREG_CODE_NAME(name) \
  { name, #name }
  constexpr std::pair<cl_int, std::string_view> kNames[] = {
      PLANREG_CODE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      PLANREG_CODE_NAME(CL_OUT_OF_RESOURCES),
      PLANREG_CODE_NAME(CL_OUT_OF_HOST_MEMORY),
      PLANREG_CODE_NAME(CL_BUILD_PROGRAM_FAILURE),
      PLANREG_CODE_NAME(CL_PROFILING_INFO_NOT_AVAILABLE),
      PLANREG_CODE_NAME(CL_INVALID_VALUE),
      PLANREG_CODE_NAME(CL_INVALID_DEVICE),
      PLANREG_CODE_NAME(CL_INVALID_CONTEXT),
      PLANREG_CODE_NAME(CL_INVALID_COMMAND_QUEUE),
      PLANREG_CODE_NAME(CL_INVALID_MEM_OBJECT),
      PLANREG_CODE_NAME(CL_INVALID_BUILD_OPTIONS),
      PLANREG_CODE_NAME(CL_INVALID_PROGRAM_EXECUTABLE),
      PLANREG_CODE_NAME(CL_INVALID_KERNEL_NAME),
      PLANREG_CODE_NAME(CL_INVALID_ARG_INDEX),
      PLANREG_CODE_NAME(CL_INVALID_ARG_VALUE),
      PLANREG_CODE_NAME(CL_INVALID_ARG_SIZE),
      PLANREG_CODE_NAME(CL_INVALID_KERNEL_ARGS),
      PLANREG_CODE_NAME(CL_INVALID_WORK_GROUP_SIZE),
      PLANREG_CODE_NAME(CL_INVALID_WORK_ITEM_SIZE),
      PLANREG_CODE_NAME(CL_INVALID_BUFFER_SIZE),
      PLANREG_CODE_NAME(CL_INVALID_GLOBAL_WORK_SIZE)};
#undef PLANREG_CODE_NAME
  std::string name = fmt::format("OpenCL error {}", code);
  for (const auto& [known, text] : kNames) {
    if (known == code) name = text;
  }
  const bool is_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  return internal::Error(is_memory ? StatusCode::kOutOfMemory : StatusCode::kDeviceError,
                         "{} failed: {}", action, name);
}

Result<DeviceInfo> DescribeDevice(cl_device_id device) {
  cl_device_type type = 0;
  PLANREG_TRY(Check(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr),
                    "querying the device"));
  return DeviceInfo{
      .name = QueryText(clGetDeviceInfo, device, CL_DEVICE_NAME),
      .vendor = QueryText(clGetDeviceInfo, device, CL_DEVICE_VENDOR),
      .driver = QueryText(clGetDeviceInfo, device, CL_DRIVER_VERSION),
      .is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0,
      .compute_units = QueryValue<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .max_threads = QueryValue<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
      .max_local_bytes = QueryLocalBytes(device),
      .max_buffer_bytes =
          QueryValue<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .compute_capability = QueryComputeCapability(device)};
}

}  // namespace planreg::opencl
