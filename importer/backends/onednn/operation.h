// A problem in oneDNN's terms, and the kernels that oneDNN has for it.
#pragma once

#include <string>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/onednn.h"

namespace planreg::importer {

// Where the problem has scales or zero points, `inputs` are changed into what this version of
// oneDNN takes. They may be empty if the operation will not run. Throws dnnl::error.
Result<onednn::detail::Operation> ToOneDnnOperation(const dnnl::engine& engine,
                                                    const Problem& problem,
                                                    std::vector<HostTensor>* inputs);

// Each distinct pair of an implementation and layouts, starting with oneDNN's own choice. Reference
// implementations are left out, unless there is no other. Never empty.
Result<std::vector<std::string>> ListOneDnnKernels(const dnnl::engine& engine,
                                                   const Problem& problem);

bool IsOneDnnReference(std::string_view kernel);

}  // namespace planreg::importer
