#include "tools/regtool/arguments/api_argument.h"

#include <algorithm>

#include "importer/inspect/registry_view.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

void ApiArgument::AddTo(std::vector<Option>* options) {
  options->push_back({"--api", &name_, "NAME", "How the engine launches: opencl or cuda"});
}

Result<Api> ApiArgument::Read(std::span<const Registry> registries) const {
  const std::string name = internal::LowerCase(name_);
  if (name == "opencl") return Api::kOpenCl;
  if (name == "cuda") return Api::kCuda;
  if (!name.empty())
    return internal::Invalid("--api takes opencl or cuda, not {}", internal::Quoted(name_));
  for (const Registry& registry : registries) {
    if (const schema::Packing* pack = importer::PackOf(registry))
      return static_cast<Api>(pack->api());
  }
  if (std::ranges::any_of(registries, importer::HasCudaFamily))
    PrintMessage(
        "note: these picks are for OpenCL; --api cuda also ranks the kernels that need CUDA");
  return Api::kOpenCl;
}

}  // namespace planreg::regtool
