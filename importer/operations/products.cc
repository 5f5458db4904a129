#include "importer/operations/products.h"

#include "lib/problem/tensors.h"

namespace planreg::importer {

int64_t NamedSizes::operator[](std::string_view name) const {
  for (const Dimension& dimension : dimensions_) {
    if (dimension.name == name) return dimension.size;
  }
  return 1;
}

std::vector<Product> ProductsOf(const Problem& problem) {
  const std::string_view operation = problem.operation();
  if (operation == "reorder") return {{"dst", "src", "", 1}};
  const NamedSizes sizes(problem);
  const auto size = [&](std::string_view name) { return static_cast<double>(sizes[name]); };
  if (operation == "matmul") return {{"dst", "src", "wei", size("k")}};

  const double inputs = size("id") * size("ih") * size("iw");
  const double outputs = size("od") * size("oh") * size("ow");
  const double taps = size("kd") * size("kh") * size("kw");
  const double forward_taps = operation == "ip" ? inputs : taps;
  const double positions = operation == "deconv" ? inputs : outputs;
  const Product possible[] = {
      {"dst", "src", "wei", size("ic") / size("g") * forward_taps},
      {"diff_src", "diff_dst", "wei", size("oc") / size("g") * taps},
      {"diff_wei", "src", "diff_dst", size("mb") * positions},
      {"diff_bia", "diff_dst", "", size("mb") * outputs},
  };
  const internal::TensorList tensors = internal::TensorsOf(problem);
  std::vector<Product> products;
  for (const Product& product : possible) {
    for (const internal::TensorInfo& tensor : tensors) {
      if (tensor.is_written && tensor.name == product.output) products.push_back(product);
    }
  }
  return products;
}

}  // namespace planreg::importer
