// The C interface to planreg::cuda. planreg/cuda.h gives each call's contract, and planreg.h the
// conventions.
#pragma once

#include "planreg/planreg.h"

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's own name.

// A device's facts, for planreg_selector_options.
typedef struct planreg_cuda_description planreg_cuda_description;
planreg_status planreg_cuda_describe_device(int ordinal, planreg_cuda_description** description,
                                            planreg_error** error);
void planreg_cuda_description_destroy(planreg_cuda_description* description);
const planreg_device* planreg_cuda_description_device(const planreg_cuda_description* description);

// The PLANREG_COMPILER_ bits of those that are installed.
uint32_t planreg_cuda_find_compilers(void);

// Takes the calling thread's current context. `folder` may be null.
typedef struct planreg_cuda_cache planreg_cuda_cache;
planreg_status planreg_cuda_cache_create(const char* folder, planreg_cuda_cache** cache,
                                         planreg_error** error);
void planreg_cuda_cache_destroy(planreg_cuda_cache* cache);

// Any number of threads may prepare plans with one cache.
typedef struct planreg_cuda_launcher planreg_cuda_launcher;
planreg_status planreg_cuda_prepare(const planreg_plan* plan, planreg_cuda_cache* cache,
                                    planreg_cuda_launcher** launcher, planreg_error** error);
void planreg_cuda_launcher_destroy(planreg_cuda_launcher* launcher);

typedef struct planreg_cuda_tensor {
  const char* name;
  const void* data;
  uint64_t bytes;  // If not 0, it is checked against what the plan needs.
} planreg_cuda_tensor;

// These two take up to 64 tensors.
planreg_status planreg_cuda_run(const planreg_cuda_launcher* launcher, struct CUstream_st* stream,
                                const planreg_cuda_tensor* tensors, size_t tensor_count,
                                void* workspace, planreg_error** error);
planreg_status planreg_cuda_load_weights(planreg_cuda_launcher* launcher,
                                         struct CUstream_st* stream,
                                         const planreg_cuda_tensor* tensors, size_t tensor_count,
                                         planreg_error** error);

#ifdef __cplusplus
}
#endif
