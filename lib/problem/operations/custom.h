// Operations that callers define: a name, and keys that are sizes or labels.
//
// Such a problem's signature holds its sorted keys and its labels: "gemm(dtype=bf16,k,m,n)". Each
// set of labels therefore has a bucket of its own.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/problem/operation.h"

namespace planreg::internal {

// Built-in operations after the first six start with this, and callers' operations cannot.
inline constexpr std::string_view kBuiltInPrefix = "planreg.";

Status CheckKeyCount(size_t count);

std::string_view CustomSignature(const ProblemData& data);
std::vector<ProblemKey> CustomKeys(const ProblemData& data);

struct SignatureKey {
  uint32_t position = 0;
  std::string_view label;  // Empty for a size.
};
// Takes the name in any case. Allocates nothing.
std::optional<SignatureKey> FindSignatureKey(std::string_view signature, std::string_view name);

// A well-formed tag over six axes, since the tensor's rank is unknown: `ba` is `bacdef`.
Layout CustomKernelLayout(Layout tag);

// The two spellings: "cols1000rows37" and "cols=1000 rows=37".
Result<Problem> ParseCustom(const ShapeText& text, const Traits& traits);
std::string PrintCustom(const ProblemData& data);

}  // namespace planreg::internal
