// NVIDIA's libraries are loaded at run time, so that planreg builds and starts without them.
#pragma once

#include <dlfcn.h>

#include "lib/base/error.h"

namespace planreg::cuda {

// It is never unloaded.
inline Result<void*> OpenLibrary(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library) return internal::Error(StatusCode::kDeviceError, "{}", dlerror());
  return library;
}

template <typename Function>
Status FindFunction(void* library, const char* name, Function** function) {
  *function = reinterpret_cast<Function*>(dlsym(library, name));
  return *function ? Status() : internal::Error(StatusCode::kDeviceError, "{}", dlerror());
}

}  // namespace planreg::cuda
