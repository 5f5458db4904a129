#include "importer/tuner/device/timer.h"

#include <chrono>
#include <set>
#include <thread>

#include "lib/plan/resolve.h"
#include "tests/importer/tuner/mock/mock_backend.h"
#include "tests/support/backend.h"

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

TEST_CASE("On a GPU, each timed run gets other weights, unless they are to be warm") {
  const Weights weights = GENERATE(Weights::kCold, Weights::kWarm);
  std::vector<std::vector<void*>> runs;
  const Backend backend = MockBackend({.runs = &runs});
  const auto queue =
      testing::Value(backend.open_queue(testing::Value(backend.list_devices())[0], ""));
  Timer timer = testing::Value(Timer::Create(queue.get()));
  const PlanArgument size[] = {{PlanArgument::Kind::kLong, -1, 1000}};
  const Plan plan;
  PlanAccess::Of(plan).steps = {{.kernel = "product", .arguments = size}};
  PlanAccess::Of(plan).buffers = {{.name = "src", .bytes = 5000, .type = DataType::kF32},
                                  {.name = "wei", .bytes = 5000, .type = DataType::kF32}};
  testing::Value(timer.Time(plan, {.weights = weights}));

  std::erase_if(runs, [](const auto& tensors) { return tensors.size() != 2; });
  REQUIRE(runs.size() == 32);
  std::set<void*> sources, copies;
  for (const std::vector<void*>& tensors : runs) {
    sources.insert(tensors[0]);
    copies.insert(tensors[1]);
  }
  CHECK(sources.size() == 1);
  CHECK(copies.size() == (weights == Weights::kCold ? runs.size() : 1));
}

#ifdef __x86_64__
// Other processes can delay the end of this kernel, but cannot slow the counter that it waits for.
constexpr std::string_view kWaitSource[] = {R"(
long Ticks(void) {
  uint low, high;
  __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
  return (long)high << 32 | low;
}
kernel void wait_for(long ticks) {
  const long start = Ticks();
  while (Ticks() - start < ticks) {}
})"};

double TicksInANanosecond() {
  const auto now = [] {
    for (;;) {
      const uint64_t ticks = __builtin_ia32_rdtsc();
      const Clock::time_point time = Clock::now();
      if (__builtin_ia32_rdtsc() - ticks < 20000) return std::pair(ticks, time);
    }
  };
  const auto [first_ticks, first_time] = now();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto [last_ticks, last_time] = now();
  return (last_ticks - first_ticks) / (1e9 * Seconds(last_time - first_time).count());
}

TEST_CASE("The timer gives the duration of a kernel that waits for a clock") {
  // The first is timed in batches of two runs, and the second run by run.
  const double duration_ns = GENERATE(150e3, 1e6);
  const auto queue = testing::OpenTestQueue("cpu");
  Timer timer = testing::Value(Timer::Create(queue.get()));
  const PlanArgument ticks[] = {
      {PlanArgument::Kind::kLong, -1, duration_ns * TicksInANanosecond()}};
  const Plan plan;
  PlanAccess::Of(plan).kernel = "wait_for";
  PlanAccess::Of(plan).steps = {{.kernel = "wait_for", .sources = kWaitSource, .arguments = ticks}};

  // Load only adds time, so every result must reach the duration, and some result come near it.
  double least_ns = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 2000 && least_ns > 1.3 * duration_ns; ++attempt) {
    least_ns = std::min(least_ns, testing::Value(timer.Time(plan, {})).time_ns);
    REQUIRE(least_ns > 0.98 * duration_ns);
  }
  CHECK(least_ns <= 1.3 * duration_ns);
  CHECK(testing::Value(timer.Time(plan, {.cut_off_ns = duration_ns / 2})).was_cut_short);
}
#endif

}  // namespace
}  // namespace planreg::importer
