#include "lib/select/residual.h"

#include "lib/base/error.h"

namespace planreg::internal {

Status ValidateResidual(const schema::Residual& residual, size_t, size_t kernel_count) {
  if (residual.kernel_factors()->size() != kernel_count)
    return Error(StatusCode::kDamaged, "the residual does not match its kernels");
  return {};
}

void ApplyResidual(const schema::Residual& residual, const float[][kShortlist],
                   const uint32_t kernels[kShortlist], int count, float times_ns[kShortlist]) {
  for (int lane = 0; lane < count; ++lane)
    times_ns[lane] *= residual.kernel_factors()->Get(kernels[lane]);
}

}  // namespace planreg::internal
