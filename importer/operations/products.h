// What the operations that sum products share: convolution, inner product and matmul. A reorder
// counts as a sum of one term.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/writer.h"

namespace planreg::importer {

// Problem::Dimensions by name. An absent one is 1.
class NamedSizes {
 public:
  explicit NamedSizes(const Problem& problem) : dimensions_(problem.Dimensions()) {}

  int64_t operator[](std::string_view name) const;
  // The product over the axes d, h and w: 'k' gives kd * kh * kw.
  double Volume(char letter) const;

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

struct TraitChange {
  Extension extension;
  std::function<void(Traits*)> apply;
};

// The products of a layer with weights and a bias, of which a problem has those that it writes.
// Each weight is used at `positions` places of an image, and each output sums `taps` per channel.
std::vector<Product> LayerProducts(const Problem& problem, double taps, double positions);

// Entries for OperationTools.
std::vector<HostTensor> ProductInputs(const Problem& problem, uint64_t seed);
Result<std::vector<HostTensor>> ProductOutputs(const Problem& problem, const InputsByName& inputs);
Tolerance ProductTolerance(const Problem& problem, std::string_view output);
std::vector<TraitChange> EpilogueChanges(const Traits& traits);

}  // namespace planreg::importer
