// The layout of a registry file; docs/internals/file-format.md describes it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "lib/base/hash.h"
#include "lib/problem/normal.h"

namespace planreg::internal {

// The newest. A file that uses nothing of it is written as version 1.
inline constexpr uint32_t kFormatVersion = 2;
// Names what gives keys their meaning. A file with another is refused.
inline constexpr std::string_view kKeyEncoding = "xxh3-128/1";
inline constexpr size_t kMaxDescriptorsInBucket = 8192;
inline constexpr size_t kMaxGroupsInBucket = 128;

// Follows the LMDB pages. Integers are little-endian.
struct Seal {
  std::array<char, 8> magic = {'p', 'l', 'a', 'n', 'r', 'e', 'g', '\n'};
  uint64_t format_version = kFormatVersion;
  uint64_t length = 0;    // Of the pages.
  uint64_t checksum = 0;  // The low half of HashBytes over all that comes before it.
};

using RecordKey = std::array<uint8_t, 16>;

RecordKey CatalogKey();
RecordKey FamilyKey(std::string_view id);
RecordKey BucketKey(std::string_view device, const Requirements& requirements);
RecordKey SamplesKey(std::string_view device, const Requirements& requirements);

// Whether buckets of this signature answer for the operation, whose name may be in any case.
bool ServesOperation(std::string_view signature, std::string_view operation);

// "conv forward 32x32-bit"
std::string Describe(const Requirements& requirements);
// "forward", "backward_data", ...
std::string_view DirectionWord(Direction direction);

}  // namespace planreg::internal
