#include "lib/store/format.h"

#include <fmt/core.h>

#include <bit>

#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "registries are little-endian");

RecordKey KeyOfText(std::string_view text) { return std::bit_cast<RecordKey>(HashBytes(text)); }

// The device comes last because it is the only part that can hold a line break.
RecordKey KeyInBucket(std::string_view kind, std::string_view device, const Requirements& of) {
  return KeyOfText(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", kind, of.signature,
                               static_cast<int>(of.direction), of.a_bits, of.b_bits, device));
}

}  // namespace

RecordKey CatalogKey() { return KeyOfText("catalog"); }

RecordKey FamilyKey(std::string_view id) { return KeyOfText(fmt::format("family\n{}", id)); }

RecordKey BucketKey(std::string_view device, const Requirements& requirements) {
  return KeyInBucket("bucket", device, requirements);
}

RecordKey SamplesKey(std::string_view device, const Requirements& requirements) {
  return KeyInBucket("samples", device, requirements);
}

bool ServesOperation(std::string_view signature, std::string_view operation) {
  return AreSameInAnyCase(signature.substr(0, signature.find('(')), operation) ||
         signature == OperationNamed(operation).signature;
}

std::string_view DirectionWord(Direction direction) { return WordFor(kDirectionWords, direction); }

std::string Describe(const Requirements& requirements) {
  const bool has_one_size = requirements.b_bits == requirements.a_bits || requirements.b_bits == 0;
  return fmt::format("{} {} {}{}-bit", requirements.signature,
                     DirectionWord(requirements.direction), requirements.a_bits,
                     has_one_size ? "" : fmt::format("x{}", requirements.b_bits));
}

}  // namespace planreg::internal
