#include "importer/backends/backends.h"

#include <fmt/format.h>

#include "lib/base/error.h"

namespace planreg::importer {

// Each is defined in the folder of its name.
Backend OpenClBackend();
Backend CudaBackend();
Backend OneDnnBackend();

std::span<const Backend> Backends() {
  static const Backend backends[] = {OpenClBackend(), CudaBackend(), OneDnnBackend()};
  return backends;
}

Result<const Backend*> FindBackend(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Backend& backend : Backends()) {
    if (backend.name == name) return &backend;
    names.push_back(backend.name);
  }
  return internal::Invalid("--backend takes {}", fmt::join(names, " or "));
}

}  // namespace planreg::importer
