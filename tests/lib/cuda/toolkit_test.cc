// planreg declares the driver's interface itself. Where the toolkit is installed, this compares
// them.
#include "tests/lib/cuda/support.h"

#ifdef PLANREG_HAS_CUDA_TOOLKIT
#include <cuda.h>
#endif

namespace planreg::testing {
namespace {

#ifdef PLANREG_HAS_CUDA_TOOLKIT
template <typename Returned, typename... Parameters>
std::vector<size_t> ParameterSizes(Returned (* /*function*/)(Parameters...)) {
  return {sizeof(Parameters)...};  // NOLINT(bugprone-sizeof-expression)
}

template <typename Ours, typename Theirs>
bool Same(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}
#endif

TEST_CASE("The driver's functions, structs and constants are the toolkit's", "[toolkit]") {
#ifdef PLANREG_HAS_CUDA_TOOLKIT
  using namespace cuda;
#define PLANREG_COMPARE(name, symbol, ...) \
  CHECK(ParameterSizes(Driver().name) == ParameterSizes(decltype (&(symbol))()));
  PLANREG_CUDA_FUNCTIONS(PLANREG_COMPARE)
  CHECK(sizeof(LaunchConfig) == sizeof(CUlaunchConfig));
  CHECK(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
  CHECK(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
  CHECK(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
  CHECK(sizeof(EncodedTensorMap) == sizeof(CUtensorMap));
  CHECK(Same(LaunchAttribute::Id::kCluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION));
  CHECK(
      Same(LaunchAttribute::Id::kDependent, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION));
  using enum DeviceAttribute;
  CHECK(Same(kMaxThreads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  CHECK(Same(kMaxStaticSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK));
  CHECK(Same(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  CHECK(Same(kPciBus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  CHECK(Same(kPciDomain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID));
  CHECK(Same(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  CHECK(Same(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  CHECK(Same(kMaxSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  CHECK(Same(FunctionAttribute::kMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  CHECK(Same(FunctionAttribute::kStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  CHECK(Same(FunctionAttribute::kMaxDynamicSharedBytes,
             CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
  CHECK(Same(LinkOption::kErrorLog, CU_JIT_ERROR_LOG_BUFFER));
  CHECK(Same(LinkOption::kErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES));
  CHECK(Same(LinkOption::kTarget, CU_JIT_TARGET));
  CHECK(Same(kSm90aTarget, CU_TARGET_COMPUTE_90A));
  CHECK(Same(kPtxInput, CU_JIT_INPUT_PTX));
  CHECK(Same(kOutOfMemoryCode, CUDA_ERROR_OUT_OF_MEMORY));
#else
  ReportSkip("there is no CUDA toolkit");
#endif
}

}  // namespace
}  // namespace planreg::testing
