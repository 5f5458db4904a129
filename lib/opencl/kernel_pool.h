#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "lib/opencl/handles.h"

namespace planreg::opencl {

// The idle kernel objects of one entry point. Some drivers compile again for each new object, which
// can take a second, so launchers borrow them. Any thread may use it.
class KernelPool : public std::enable_shared_from_this<KernelPool> {
 public:
  struct Returner {
    std::shared_ptr<KernelPool> pool;
    void operator()(cl_kernel kernel) const noexcept;
  };
  // Its arguments are whatever the last borrower left.
  using Borrowed = std::unique_ptr<std::remove_pointer_t<cl_kernel>, Returner>;

  Result<Borrowed> Borrow(cl_program program, const std::string& name);

 private:
  std::mutex mutex_;
  std::vector<Owned<cl_kernel>> idle_;
  size_t created_ = 0;
};

}  // namespace planreg::opencl
