#include "importer/tuner/manifests/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {

Result<std::vector<ParameterValues>> Enumerate(std::span<const ParameterSpace> spaces) {
  std::vector<ParameterValues> combinations;
  std::set<ParameterValues> seen;
  double total = 0;
  for (const ParameterSpace& space : spaces) {
    double size = 1;
    for (const std::vector<int64_t>& values : space) size *= static_cast<double>(values.size());
    total += size;
    if (total > kMaxEnumerated) {
      return internal::Error(
          StatusCode::kLimitExceeded,
          "it has more than {} combinations of parameters; narrow them with presets",
          kMaxEnumerated);
    }
    for (size_t number = 0; number < static_cast<size_t>(size); ++number) {
      ParameterValues combination(space.size());
      size_t rest = number;
      for (size_t i = space.size(); i-- > 0; rest /= space[i].size()) {
        combination[i] = space[i][rest % space[i].size()];
      }
      if (seen.insert(combination).second) combinations.push_back(std::move(combination));
    }
  }
  return combinations;
}

Result<PartialDescriptor> PartialDescriptor::Parse(std::string_view text) {
  const size_t colon = std::min(text.find(':'), text.size());
  PartialDescriptor descriptor{std::string(text.substr(0, colon))};
  for (size_t start = colon + 1; start < text.size();) {
    const std::string_view entry = text.substr(start, text.find(',', start) - start);
    const size_t equals = std::min(entry.find('='), entry.size());
    const auto value = internal::ToInteger(entry.substr(std::min(equals + 1, entry.size())));
    if (equals == 0 || !value) {
      return internal::Invalid("'{}' in '{}' is not of the form parameter=integer", entry, text);
    }
    descriptor.values.emplace_back(entry.substr(0, equals), *value);
    start += entry.size() + 1;
  }
  return descriptor;
}

Result<ParameterSpace> Narrow(const FamilyDefinition& family, const PartialDescriptor& descriptor) {
  const std::vector<std::string>& names = family.spec.parameters;
  ParameterSpace space = family.space;
  for (const auto& [name, value] : descriptor.values) {
    const size_t index = std::find(names.begin(), names.end(), name) - names.begin();
    if (index == names.size()) {
      return internal::Invalid("{} has no parameter '{}'; it has {}", family.spec.name, name,
                               fmt::join(names, ", "));
    }
    if (std::count(space[index].begin(), space[index].end(), value) == 0) {
      return internal::Invalid("{} of {} cannot be {}; it can be {}", name, family.spec.name, value,
                               fmt::join(space[index], ", "));
    }
    space[index] = {value};
  }
  return space;
}

}  // namespace planreg::importer
