#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "lib/select/answer_cache.h"
#include "tests/lib/select/support.h"

namespace {
thread_local size_t allocations_of_thread = 0;
}

// The other forms of new and delete call these, except under a sanitizer.
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations_of_thread;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace planreg::testing {
namespace {

size_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_CASE("A new shape of a caller's own operation allocates nothing, from keys to parameters") {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  const auto problem_of = [](int64_t rows) {
    const ProblemKey keys[] = {{"rows", rows}, {"window", -1}, {"dtype", 0, "bf16"}};
    return Problem::FromKeys("norm", keys, {});
  };
  for (const int64_t block : {16, 64}) {
    const std::string name = fmt::format("block{}", block);
    RequireOk(writer.AddKernel("gpu", {.name = name, .typed_parameters = {{"BLOCK", block}}}));
    for (const int64_t rows : {10, 100, 1000})
      RequireOk(writer.AddTiming("gpu", name, Value(problem_of(rows)), {1e4 * rows / block}));
  }
  const Selector selector = SelectorOf(std::move(writer));
  const size_t before = allocations_of_thread;
  const Result<Problem> problem = problem_of(500);
  Candidate best;
  const bool has_pick = selector.Select(*problem, {&best, 1}).ok();
  const auto block = selector.ConfigurationOf(*problem, best).Find("block");
  CHECK(allocations_of_thread - before == 0);
  CHECK((has_pick && block == ParameterValue(64)));
}

TEST_CASE("Select allocates nothing, whatever the query, and nor does filling a plan again") {
  const Selector selector = SelectorOf(ConvWriter(), {.miss_log_capacity = 4});
  const Range where[] = {{"mb", 1, 8}, {"unknown"}};
  const Ban bans[] = {{"tiled_32x32_k1_v1", {where, 1}}, {"plain", where}, {"gone"}};
  const Parameter parameters[] = {{"split_k", 4}};
  const Query queries[] = {{},
                           {.bans = bans},
                           {.kernel = "plain"},
                           {.parameters = parameters},
                           {.max_workspace_bytes = 0}};
  Plan plan;
  for (const char* options : {"", "--stag=abx --wtag=abx", "--dt=f64", "--attr-post-ops=relu"}) {
    const Problem problem = Parsed(fmt::format("conv --dir=FWD_I {} mb2ic8ih10oc40kh3", options));
    for (const Query& query : queries) {
      Candidate candidates[20];
      size_t before = allocations_of_thread;
      const Selection selection = selector.Select(problem, candidates, query);
      CHECK(allocations_of_thread - before == 0);
      if (!selection.ok()) continue;
      RequireOk(selector.Resolve(problem, candidates[0], &plan));
      before = allocations_of_thread;
      const Status status = selector.Resolve(problem, candidates[0], &plan);
      CHECK(allocations_of_thread - before == 0);
    }
  }
}

TEST_CASE("Distinct shapes on 16 threads stay within the configured bytes") {
  constexpr size_t kCacheBytes = 100'000;
  const Registry registry = RegistryOf(ProductWriter());
  const Selector selector = Value(Selector::Create(registry, {.cache_bytes = kCacheBytes}));
  const size_t heap_before = HeapBytes();
  const internal::AnswerCache cache(kCacheBytes);
  const size_t heap_after = HeapBytes();
  CHECK(heap_after - heap_before <= kCacheBytes);

  std::atomic<size_t> allocations = 0;
  std::atomic<size_t> answers = 0;
  std::vector<std::jthread> threads;
  for (int n = 1; n <= 16; ++n) {
    threads.emplace_back([&, n] {
      const size_t before = allocations_of_thread;
      for (int m = 1; m <= 10'000; ++m) {
        Candidate best;
        answers += selector.Select(*Problem::Matmul({m, n, 64}, {}), {&best, 1}).count;
      }
      allocations += allocations_of_thread - before;
    });
  }
  threads.clear();
  CHECK(answers == 160'000);
  CHECK(allocations == 0);
}

}  // namespace
}  // namespace planreg::testing
