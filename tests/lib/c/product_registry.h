// A small registry whose plans have every kind of step, buffer and argument.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Holds the f32 matmul kernels "product_t1" and, slower, "product_t2" and "product_t3", for one
// device. They want row-major weights, and a reorder supplies those. Their steps zero a scratch
// buffer, add the product to it and copy it to dst. "product_t3" does not compile.
bool WriteProductRegistry(const char* path);

#ifdef __cplusplus
}
#endif
