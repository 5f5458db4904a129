#include "importer/operations/products.h"

#include <fmt/core.h>

#include "importer/operations/operation.h"
#include "lib/problem/data.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

DataType Traits::*OutputTypeOf(Direction direction) {
  if (direction == Direction::kBackwardData) return &Traits::src_type;
  return direction == Direction::kBackwardWeights ? &Traits::wei_type : &Traits::dst_type;
}

}  // namespace

constinit const ShapeMeasure kResultElements = {
    "Elements of the result (b × m × n)", [](const Problem& problem) {
      const auto [b, m, n, k] = ProblemAccess::Data(problem).product;
      return b * m * n;
    }};
constinit const ShapeMeasure kSumLength = {"Length of the sum (k)", [](const Problem& problem) {
                                             return ProblemAccess::Data(problem).product[3];
                                           }};

int64_t NamedSizes::operator[](std::string_view name) const {
  for (const Dimension& dimension : dimensions_) {
    if (dimension.name == name) return dimension.size;
  }
  return 1;
}

double NamedSizes::Volume(char letter) const {
  double volume = 1;
  for (const char axis : {'d', 'h', 'w'})
    volume *= static_cast<double>((*this)[std::string{letter, axis}]);
  return volume;
}

std::vector<Product> LayerProducts(const Problem& problem, double taps, double positions) {
  const NamedSizes sizes(problem);
  const auto size = [&](std::string_view name) { return static_cast<double>(sizes[name]); };
  const Product possible[] = {
      {"dst", "src", "wei", size("ic") / size("g") * taps},
      {"diff_src", "diff_dst", "wei", size("oc") / size("g") * sizes.Volume('k')},
      {"diff_wei", "src", "diff_dst", size("mb") * positions},
      {"diff_bia", "diff_dst", "", size("mb") * sizes.Volume('o')},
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

std::vector<TraitChange> EpilogueChanges(const Traits& traits) {
  const auto output = OutputTypeOf(traits.direction);
  const bool is_integer =
      internal::ElementBits(traits.src_type) == 8 && output == &Traits::dst_type;
  const DataType narrow = is_integer ? DataType::kS8 : DataType::kF16;
  const DataType other = internal::ElementBits(traits.*output) == 32 ? narrow : DataType::kF32;
  const int bytes = internal::ElementBits(other) / 8;
  std::vector<TraitChange> changes = {
      {{fmt::format("{}-byte output", bytes), fmt::format("c_size == {}", bytes)},
       [=](Traits* changed) { changed->*output = other; }}};
  if (traits.direction == Direction::kBackwardData) return changes;

  const bool is_gradient = traits.direction == Direction::kBackwardWeights;
  if (traits.bias_type == DataType::kNone) {
    changes.push_back({{is_gradient ? "bias gradient" : "bias", "bias_type != 'none'"},
                       [](Traits* changed) { changed->bias_type = DataType::kF32; }});
  } else {
    changes.push_back({{"no bias", "bias_type == 'none'"},
                       [](Traits* changed) { changed->bias_type = DataType::kNone; }});
  }
  if (!is_gradient && traits.post_ops[0].kind == PostOpKind::kNone) {
    changes.push_back({{"post-ops", "post_ops > 0"}, [](Traits* changed) {
                         changed->post_ops = {PostOp{.kind = PostOpKind::kSum},
                                              PostOp{.kind = PostOpKind::kRelu}};
                       }});
  }
  return changes;
}

}  // namespace planreg::importer
