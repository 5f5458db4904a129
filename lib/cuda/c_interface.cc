#include <array>

#include "lib/api/c/plans.h"
#include "lib/api/c/selectors.h"
#include "planreg/cuda.h"
#include "planreg/planreg_cuda.h"

struct planreg_cuda_description {
  planreg::DeviceInfo value;
  planreg_device view = planreg::c::ViewDevice(value);
};

struct planreg_cuda_cache {
  planreg::cuda::ProgramCache value;
};

struct planreg_cuda_launcher {
  planreg::cuda::Launcher value;
};

namespace planreg::c {
namespace {

template <typename Body>
Status WithTensors(const planreg_cuda_tensor* tensors, size_t count, const Body& body) {
  std::array<cuda::Tensor, 64> read;
  PLANREG_TRY(ReadArray(tensors, count, "tensors").status());
  if (count > read.size()) {
    return internal::Error(StatusCode::kLimitExceeded, "a call takes {} tensors", read.size());
  }
  for (size_t i = 0; i < count; ++i) {
    read[i] = {OrEmpty(tensors[i].name), tensors[i].data, tensors[i].bytes};
  }
  return body(std::span(read).first(count));
}

}  // namespace
}  // namespace planreg::c

using planreg::Result;
using planreg::Status;
using planreg::c::Guard;
using planreg::c::Produce;

planreg_status planreg_cuda_describe_device(int ordinal, planreg_cuda_description** description,
                                            planreg_error** error) {
  return Produce(description, "description", error, [&]() -> Result<planreg_cuda_description*> {
    PLANREG_ASSIGN(planreg::DeviceInfo device, planreg::cuda::DescribeDevice(ordinal));
    return new planreg_cuda_description{std::move(device)};
  });
}

void planreg_cuda_description_destroy(planreg_cuda_description* description) { delete description; }

const planreg_device* planreg_cuda_description_device(const planreg_cuda_description* description) {
  return description ? &description->view : nullptr;
}

uint32_t planreg_cuda_find_compilers(void) {
  planreg::Compilers found = {false, false};
  Guard(nullptr, [&] {
    found = planreg::cuda::FindCompilers();
    return Status();
  });
  return (found.opencl_c ? PLANREG_COMPILER_OPENCL_C : 0) |
         (found.cuda_cpp ? PLANREG_COMPILER_CUDA_CPP : 0);
}

planreg_status planreg_cuda_cache_create(const char* folder, planreg_cuda_cache** cache,
                                         planreg_error** error) {
  return Produce(cache, "cache", error, [&]() -> Result<planreg_cuda_cache*> {
    PLANREG_ASSIGN(auto created, planreg::cuda::ProgramCache::Create(folder ? folder : ""));
    return new planreg_cuda_cache{std::move(created)};
  });
}

void planreg_cuda_cache_destroy(planreg_cuda_cache* cache) { delete cache; }

planreg_status planreg_cuda_prepare(const planreg_plan* plan, planreg_cuda_cache* cache,
                                    planreg_cuda_launcher** launcher, planreg_error** error) {
  return Produce(launcher, "launcher", error, [&]() -> Result<planreg_cuda_launcher*> {
    PLANREG_REQUIRE(plan);
    PLANREG_REQUIRE(cache);
    if (!plan->is_filled) return planreg::internal::Invalid("the plan is empty");
    PLANREG_ASSIGN(auto prepared, planreg::cuda::Launcher::Prepare(plan->value, &cache->value));
    return new planreg_cuda_launcher{std::move(prepared)};
  });
}

void planreg_cuda_launcher_destroy(planreg_cuda_launcher* launcher) { delete launcher; }

planreg_status planreg_cuda_run(const planreg_cuda_launcher* launcher, struct CUstream_st* stream,
                                const planreg_cuda_tensor* tensors, size_t tensor_count,
                                void* workspace, planreg_error** error) {
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(launcher);
    return planreg::c::WithTensors(tensors, tensor_count, [&](auto read) {
      return launcher->value.Run(stream, read, workspace);
    });
  });
}

planreg_status planreg_cuda_load_weights(planreg_cuda_launcher* launcher,
                                         struct CUstream_st* stream,
                                         const planreg_cuda_tensor* tensors, size_t tensor_count,
                                         planreg_error** error) {
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(launcher);
    return planreg::c::WithTensors(tensors, tensor_count, [&](auto read) {
      return launcher->value.LoadWeights(stream, read);
    });
  });
}
