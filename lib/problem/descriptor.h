// The two forms of benchdnn descriptor: "mb8ic64ih56" and "12x128x64".
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/status.h"

namespace planreg::internal {

struct DescriptorField {
  std::string key;  // In lower case.
  int64_t value = 0;
};

// Reads the pairs in order. `keys` lists the legal ones with spaces between; empty allows any.
// A value is negative only where it is written in parentheses.
Result<std::vector<DescriptorField>> ParseFields(std::string_view text, std::string_view keys);

// The last value given for the key.
int64_t FieldOr(std::span<const DescriptorField> fields, std::string_view key, int64_t absent);

Result<std::vector<int64_t>> ParseSizes(std::string_view text);
std::string JoinSizes(std::span<const int64_t> sizes);

}  // namespace planreg::internal
