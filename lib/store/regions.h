// The shapes on which a kernel failed, or was never timed while its rivals were.
#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "lib/store/records.h"
#include "planreg/problem.h"

namespace planreg::internal {

inline bool Passes(double size, schema::RegionTest test, double bound) {
  switch (test) {
    case schema::RegionTest::Above:
      return size > bound;
    case schema::RegionTest::Below:
      return size < bound;
    case schema::RegionTest::Equal:
      return size == bound;
    default:
      return std::fmod(size, bound) != 0;
  }
}

// A stored region with its variables looked up.
class Region {
 public:
  // Refuses, as kDamaged, a region that problems of this signature cannot be tested against.
  static Result<Region> Load(const schema::Region& record, std::string_view signature);

  const schema::Region& record() const { return *record_; }
  bool has_failed() const { return has_failed_; }
  bool Contains(const Problem& problem) const;

 private:
  struct Condition {
    uint32_t variable;
    schema::RegionTest test;
    double bound;
  };

  const schema::Region* record_ = nullptr;
  bool has_failed_ = false;
  std::vector<Condition> conditions_;
};

// As an expression: "head_dim > 64 && causal == 1".
std::string DescribeRegion(const schema::RegionT& region);
std::string DescribeRegion(const schema::Region& region);

}  // namespace planreg::internal
