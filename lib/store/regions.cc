#include "lib/store/regions.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/variables.h"

namespace planreg::internal {

Result<Region> Region::Load(const schema::Region& record, std::string_view signature) {
  Region region;
  region.record_ = &record;
  region.has_failed_ = record.has_failed();
  for (const schema::RegionCondition* condition : Items(record.conditions())) {
    const std::optional<Variable> variable = FindVariable(signature, View(condition->variable()));
    if (!variable || variable->is_launch_constant || condition->test() > schema::RegionTest::MAX ||
        !std::isfinite(condition->value())) {
      return Error(StatusCode::kDamaged, "a region is malformed");
    }
    region.conditions_.push_back({variable->id, condition->test(), condition->value()});
  }
  return region;
}

bool Region::Contains(const Problem& problem) const {
  return std::all_of(conditions_.begin(), conditions_.end(), [&](const Condition& condition) {
    return Passes(ReadVariable(problem, condition.variable), condition.test, condition.bound);
  });
}

std::string DescribeRegion(const schema::RegionT& region) {
  constexpr std::string_view kOperators[] = {">", "<", "==", "%"};
  std::string text;
  for (const auto& condition : region.conditions) {
    text += fmt::format("{}{} {} {}{}", text.empty() ? "" : " && ", condition->variable,
                        kOperators[static_cast<size_t>(condition->test)], condition->value,
                        condition->test == schema::RegionTest::NotMultiple ? " != 0" : "");
  }
  return text;
}

std::string DescribeRegion(const schema::Region& region) {
  schema::RegionT unpacked;
  region.UnPackTo(&unpacked);
  return DescribeRegion(unpacked);
}

}  // namespace planreg::internal
