// Each target takes any bytes, and says whether the product accepted them. It throws
// std::logic_error where the product breaks a promise.
#pragma once

#include <string_view>

namespace planreg::fuzz {

bool FuzzProblem(std::string_view input);
bool FuzzFamily(std::string_view input);
bool FuzzReaders(std::string_view input);
bool FuzzRecords(std::string_view input);

struct Target {
  std::string_view name;
  bool (*run)(std::string_view input);
};

inline constexpr Target kTargets[] = {{"problem", FuzzProblem},
                                      {"family", FuzzFamily},
                                      {"readers", FuzzReaders},
                                      {"records", FuzzRecords}};

}  // namespace planreg::fuzz
