// These read committed registries, so that ThreadSanitizer needs only the lookup library built.
#include <atomic>
#include <latch>
#include <mutex>
#include <thread>

#include "planreg/selector.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

constexpr const char* kLargeRegistry = PLANREG_SOURCE_DIR "/tools/bench/h200_conv_f16.reg";
constexpr const char* kSmallRegistry = PLANREG_SOURCE_DIR "/tests/lib/store/format_1.reg";

Problem NumberedConv(int number, DataType type) {
  const ConvAxis axis{.input = 7 + number % 50, .filter = 3};
  return *Problem::Conv({1 + number / 50, 64, 96, 0, 2, {}, axis, axis},
                        {.src_type = type,
                         .wei_type = type,
                         .dst_type = type,
                         .src_layout = Layout::ChannelsLast(),
                         .dst_layout = Layout::ChannelsLast()});
}

std::string AnswerOf(const Selector& selector, const Problem& problem, size_t top) {
  Candidate candidates[8];
  const Selection selection = selector.Select(problem, {candidates, top});
  std::string text;
  for (const Candidate& candidate : std::span(candidates).first(selection.count)) {
    text += std::string(candidate.kernel) + std::to_string(candidate.time_ns);
  }
  return text;
}

TEST_CASE("Hundreds of threads get the answers that one does") {
  constexpr int kThreads = 200;
  constexpr int kProblems = 120;
  constexpr int kLookups = 100;
  const Registry registry = Value(Registry::Open(kLargeRegistry));
  const Selector uncached = Value(Selector::Create(registry, {.cache_bytes = 0}));
  std::vector<std::string> expected(kProblems);
  for (int i = 0; i < kProblems; ++i)
    expected[i] = AnswerOf(uncached, NumberedConv(i, DataType::kF16), 8);

  // The cache is so small that threads keep overwriting what others are reading.
  const Selector selector =
      Value(Selector::Create(registry, {.cache_bytes = 4096, .miss_log_capacity = 64}));
  std::atomic<int> right = 0;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      int count = 0;
      for (int i = 0; i < kLookups; ++i) {
        const int number = (thread + i / 3 * 7) % kProblems;
        const std::string answer =
            AnswerOf(selector, NumberedConv(number, DataType::kF16), 1 + (thread + i) % 8);
        count += !answer.empty() && expected[number].starts_with(answer) ? 1 : 0;
      }
      const Problem problem = NumberedConv(thread, DataType::kF16);
      Candidate best;
      Plan plan;
      if (selector.Select(problem, {&best, 1}).ok() &&
          selector.Resolve(problem, best, &plan).ok() &&
          (thread % 20 != 0 || (selector.Explain(problem).kernels[0].kernel == best.kernel &&
                                !selector.MissLog().empty()))) {
        right += count;
      }
    });
  }
  threads.clear();
  CHECK(right == kThreads * kLookups);
}

TEST_CASE("Readers reload under load while the file is replaced by renames") {
  const TempFolder folder;
  const std::string versions[] = {ReadFile(kLargeRegistry), ReadFile(kSmallRegistry)};
  const std::string path = folder.Write("live.reg", versions[0]);
  std::mutex mutex;
  auto current = std::make_shared<Selector>(Value(Selector::Create(Value(Registry::Open(path)))));
  std::atomic<int> failures = 0;
  std::atomic<int> reloads = 0;
  const auto reload = [&] {
    const Result<Registry> registry = Registry::Open(path);
    Result<Selector> selector = registry.ok() ? Selector::Create(*registry) : registry.status();
    failures += selector.ok() ? 0 : 1;
    const std::lock_guard lock(mutex);
    if (selector.ok()) current = std::make_shared<Selector>(*std::move(selector));
    ++reloads;
  };
  const auto look_up = [&](int number) {
    std::unique_lock lock(mutex);
    const std::shared_ptr<const Selector> selector = current;
    lock.unlock();
    const DataType type = selector->device().name == "gpu" ? DataType::kF32 : DataType::kF16;
    failures += AnswerOf(*selector, NumberedConv(number % 1000, type), 2).empty() ? 1 : 0;
  };
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread](const std::stop_token& stop) {
      for (int i = 0; !stop.stop_requested(); ++i) thread < 2 ? reload() : look_up(i);
    });
  }
  for (int round = 1; round <= 40 || reloads < 40; ++round) {
    std::filesystem::rename(folder.Write("next.reg", versions[round % 2]), path);
  }
  threads.clear();
  CHECK(failures == 0);
}

}  // namespace
}  // namespace planreg::testing
