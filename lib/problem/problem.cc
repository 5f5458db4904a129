// Reading a finished problem.
#include "planreg/problem.h"

#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"

namespace planreg {

std::string_view Problem::operation() const {
  const internal::ProblemData& data = ProblemAccess::Data(*this);
  if (!internal::IsCustom(*this)) return internal::OperationOf(data.kind()).name;
  const std::string_view signature = internal::CustomSignature(data);
  return signature.substr(0, signature.find('('));
}

const Traits& Problem::traits() const { return ProblemAccess::Data(*this).traits; }

std::vector<Dimension> Problem::Dimensions() const {
  const internal::ProblemData& data = ProblemAccess::Data(*this);
  return internal::OperationOf(data.kind()).dimensions(data);
}

double Problem::OperationCount() const { return ProblemAccess::Data(*this).operation_count; }

double Problem::ByteCount() const { return internal::ByteCountOf(ProblemAccess::Data(*this)); }

bool Problem::SameKey(const Problem& other) const {
  return internal::CanonicalBytes(*this) == internal::CanonicalBytes(other);
}

namespace internal {

Requirements RequirementsOf(const Problem& problem) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const NormalTraits& normal = data.canonical.traits;
  const std::array<int, 3> slots = ProductSlots(normal.direction);
  return {IsCustom(problem) ? CustomSignature(data) : OperationOf(data.kind()).signature,
          normal.direction, ElementBits(normal.types[slots[0]]),
          ElementBits(normal.types[slots[1]])};
}

std::string_view CanonicalBytes(const Problem& problem) {
  const ProblemData& data = ProblemAccess::Data(problem);
  return {reinterpret_cast<const char*>(&data.canonical), data.canonical_size};
}

bool IsEmpty(const Problem& problem) {
  const ProblemData& data = ProblemAccess::Data(problem);
  return data.kind() <= OperationKind::kInnerProduct && data.operation_count == 0;
}

Hash128 KeyOf(const Problem& problem) { return ProblemAccess::Data(problem).key; }

bool IsCustom(const Problem& problem) {
  return ProblemAccess::Data(problem).kind() == OperationKind::kCustom;
}

Result<Problem> WithTraits(const Problem& problem, const Traits& traits) {
  const ProblemData& data = ProblemAccess::Data(problem);
  return OperationOf(data.kind()).with_traits(data, traits);
}

}  // namespace internal
}  // namespace planreg
