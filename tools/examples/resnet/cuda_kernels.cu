#include <cuda_fp16.h>

#include "cuda_kernels.h"

namespace resnet {
namespace {

constexpr int kThreads = 128;

unsigned BlocksFor(int64_t threads) { return (threads + kThreads - 1) / kThreads; }
__device__ int64_t ThreadNumber() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

template <typename From, typename To>
__global__ void Convert(const From* from, To* to, int64_t count) {
  if (ThreadNumber() < count) to[ThreadNumber()] = static_cast<To>(from[ThreadNumber()]);
}

template <typename Element>
struct alignas(16) Channels {
  static constexpr int kCount = 16 / sizeof(Element);
  Element values[kCount];
};

// A thread has 16 bytes of one pixel. Inputs come from a ReLU, so padding counts as zero.
template <typename Vector>
__global__ void Pool(const Vector* src, Vector* dst, int from, int to, int vectors, int count) {
  const int id = ThreadNumber();
  if (id >= count) return;
  const int pixel = id / vectors;
  Vector largest = {};
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) {
    const int y = pixel / to % to * 2 + tap / 3 - 1;
    const int x = pixel % to * 2 + tap % 3 - 1;
    if (min(x, y) < 0 || max(x, y) >= from) continue;
    const int64_t source = (pixel / (to * to) * from + y) * from + x;
    const Vector input = src[source * vectors + id % vectors];
    for (int i = 0; i < Vector::kCount; ++i) {
      largest.values[i] = input.values[i] > largest.values[i] ? input.values[i] : largest.values[i];
    }
  }
  dst[id] = largest;
}

// Calls `enqueue` with a value of the tensors' type.
template <typename Enqueue>
void WithElement(bool is_half, const Enqueue& enqueue) {
  is_half ? enqueue(half()) : enqueue(float());
}

}  // namespace

void EnqueueNarrowing(cudaStream_t stream, bool is_half, const float* from, void* to,
                      int64_t count) {
  WithElement(is_half, [&](auto element) {
    Convert<<<BlocksFor(count), kThreads, 0, stream>>>(from, static_cast<decltype(element)*>(to),
                                                       count);
  });
}

void EnqueueWidening(cudaStream_t stream, bool is_half, const void* from, float* to,
                     int64_t count) {
  WithElement(is_half, [&](auto element) {
    Convert<<<BlocksFor(count), kThreads, 0, stream>>>(static_cast<const decltype(element)*>(from),
                                                       to, count);
  });
}

void EnqueueMaxPooling(cudaStream_t stream, bool is_half, const Layer& layer, int64_t batch,
                       const void* src, void* dst) {
  WithElement(is_half, [&](auto element) {
    using Vector = Channels<decltype(element)>;
    const int count = layer.output.Elements(batch) / Vector::kCount;
    Pool<<<BlocksFor(count), kThreads, 0, stream>>>(
        static_cast<const Vector*>(src), static_cast<Vector*>(dst), layer.input.side,
        layer.output.side, layer.input.channels / Vector::kCount, count);
  });
}

}  // namespace resnet
