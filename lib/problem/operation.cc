#include "lib/problem/operation.h"

namespace planreg::internal {
namespace {

// In the order of OperationKind.
constexpr std::array kOperations = {
    &kConvOperation,    &kDeconvOperation, &kInnerProductOperation, &kMatmulOperation,
    &kReorderOperation, &kCustomOperation, &kBatchNormOperation};

}  // namespace

const Operation& OperationOf(OperationKind kind) { return *kOperations[static_cast<size_t>(kind)]; }

const Operation& OperationNamed(std::string_view name) {
  for (const Operation* operation : kOperations) {
    if (operation->name == name) return *operation;
  }
  return kCustomOperation;
}

}  // namespace planreg::internal
