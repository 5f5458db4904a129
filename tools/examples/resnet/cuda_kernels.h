// The engine's own CUDA kernels. A tensor holds f16 if `is_half`, and otherwise f32.
#pragma once

#include "network.h"

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's own name.

namespace resnet {

void EnqueueNarrowing(CUstream_st* stream, bool is_half, const float* from, void* to,
                      int64_t count);
void EnqueueWidening(CUstream_st* stream, bool is_half, const void* from, float* to, int64_t count);
void EnqueueMaxPooling(CUstream_st* stream, bool is_half, const Layer& layer, int64_t batch,
                       const void* src, void* dst);

}  // namespace resnet
