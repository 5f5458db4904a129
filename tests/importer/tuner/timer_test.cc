#include "importer/backends/opencl/timer.h"

#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

// The holds that are asked for, when batches take these times after a warm-up of 10.
std::vector<double> HoldsFor(const std::vector<double>& times_ns) {
  std::vector<double> holds;
  const std::vector<double> batches_ns =
      testing::Value(TimeBatches(2, 10, [&](double hold_factor) -> Result<double> {
        holds.push_back(hold_factor);
        return times_ns.at(holds.size() - 1);
      }));
  CHECK(batches_ns == times_ns);
  return holds;
}

TEST_CASE("Batches that a stalled host spoiled are timed again, behind longer holds") {
  CHECK(HoldsFor({7, 7}) == std::vector<double>{1, 1});
  CHECK(HoldsFor({7, 93}) == std::vector<double>{1, 1});
  CHECK(HoldsFor({93, 98, 7}) == std::vector<double>{1, 1, 4});
  CHECK(HoldsFor({93, 98, 90, 91, 92}) == std::vector<double>{1, 1, 4, 16, 64});
}

}  // namespace
}  // namespace planreg::importer
