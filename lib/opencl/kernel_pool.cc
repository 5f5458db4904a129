#include "lib/opencl/kernel_pool.h"

namespace planreg::opencl {

void KernelPool::Returner::operator()(cl_kernel kernel) const noexcept {
  const std::lock_guard lock(pool->mutex_);
  pool->idle_.emplace_back(kernel);
}

Result<KernelPool::Borrowed> KernelPool::Borrow(cl_program program, const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    // Room for all, so that returning one cannot fail.
    idle_.reserve(++created_);
    PLANREG_ASSIGN(Owned<cl_kernel> kernel,
                   Create("creating it", clCreateKernel, program, name.c_str()));
    idle_.push_back(std::move(kernel));
  }
  Borrowed kernel(idle_.back().release(), Returner{shared_from_this()});
  idle_.pop_back();
  return kernel;
}

}  // namespace planreg::opencl
