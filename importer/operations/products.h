// A problem as its user stated it: its sizes by name, and the sums that make each output.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "planreg/problem.h"

namespace planreg::importer {

// Problem::Dimensions by name. An absent one is 1.
class NamedSizes {
 public:
  explicit NamedSizes(const Problem& problem) : dimensions_(problem.Dimensions()) {}

  int64_t operator[](std::string_view name) const;

 private:
  std::vector<Dimension> dimensions_;
};

// Each element of `output` is a sum of at most `length` products of an element of `a` and one of
// `b`. A bias gradient and a reorder have no `b`.
struct Product {
  std::string_view output;
  std::string_view a;
  std::string_view b;
  double length = 1;
};

// The main output, which scales, bias and post-ops apply to, comes first. Empty for a custom
// operation.
std::vector<Product> ProductsOf(const Problem& problem);

}  // namespace planreg::importer
