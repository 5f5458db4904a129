// Reading a finished problem.
#include "planreg/problem.h"

#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/operations/custom.h"
#include "lib/problem/trait_words.h"

namespace planreg {

std::string_view Problem::operation() const {
  const internal::ProblemData& data = ProblemAccess::Data(*this);
  if (!internal::IsCustom(*this)) return internal::OperationOf(data).name;
  const std::string_view signature = internal::CustomSignature(data);
  return signature.substr(0, signature.find('('));
}

const Traits& Problem::traits() const { return ProblemAccess::Data(*this).traits; }

std::vector<Dimension> Problem::Dimensions() const {
  return internal::OperationOf(*this).dimensions(ProblemAccess::Data(*this));
}

std::vector<ProblemKey> Problem::Keys() const {
  if (internal::IsCustom(*this)) return internal::CustomKeys(ProblemAccess::Data(*this));
  std::vector<ProblemKey> keys;
  for (const auto& [name, size] : Dimensions()) keys.push_back({name, size});
  return keys;
}

double Problem::OperationCount() const {
  const internal::ProblemData& data = ProblemAccess::Data(*this);
  return data.is_wide ? 0 : data.operation_count;
}

double Problem::ByteCount() const {
  return internal::OperationOf(*this).bytes(ProblemAccess::Data(*this));
}

bool Problem::SameKey(const Problem& other) const {
  return internal::CanonicalBytes(*this) == internal::CanonicalBytes(other);
}

namespace internal {

Requirements RequirementsOf(const Problem& problem) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const NormalTraits& normal = data.canonical.traits;
  const std::array<int, 3> slots = ProductSlots(normal.direction);
  return {IsCustom(problem) ? CustomSignature(data) : OperationOf(data).signature, normal.direction,
          ElementBits(normal.types[slots[0]]), ElementBits(normal.types[slots[1]])};
}

std::string_view CanonicalBytes(const Problem& problem) {
  const ProblemData& data = ProblemAccess::Data(problem);
  return {data.canonical_bytes(), data.canonical_size};
}

bool IsEmpty(const Problem& problem) {
  return OperationOf(problem).is_product && problem.OperationCount() == 0;
}

Hash128 KeyOf(const Problem& problem) { return ProblemAccess::Data(problem).key; }

bool IsCustom(const Problem& problem) { return OperationOf(problem).is_custom(); }

bool NeedsKeySpelling(const Problem& problem) { return ProblemAccess::Data(problem).is_wide; }

Result<Problem> WithTraits(const Problem& problem, const Traits& traits) {
  return OperationOf(problem).with_traits(ProblemAccess::Data(problem), traits);
}

}  // namespace internal
}  // namespace planreg
