// How time and memory grow with threads, shapes and the size of the file.
#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <limits>
#include <optional>

#include "measure.h"
#include "planreg/writer.h"

namespace planreg::bench {
namespace {

// Runs work(thread) on that many threads, and gives the time until the last has ended.
template <typename Work>
double WallNsOnThreads(int thread_count, const Work& work) {
  return TimeNs(
      [&] {
        std::vector<std::future<void>> threads;
        threads.reserve(thread_count);
        for (int i = 0; i < thread_count; ++i)
          threads.push_back(std::async(std::launch::async, work, i));
        for (std::future<void>& thread : threads) thread.get();
      },
      CLOCK_MONOTONIC);
}

// A registry of about half a megabyte for each operation: 125 kernels, timed on 150 shapes.
void AddOperation(int number, Writer* writer) {
  const std::string operation = fmt::format("product{}", number);
  for (int kernel = 0; kernel < 125; ++kernel) {
    const std::string name = fmt::format("{}_kernel{}", operation, kernel);
    const int tile_m = 16 << kernel % 5;
    const int tile_n = 16 << kernel / 5 % 5;
    const int split_k = 1 << kernel / 25;
    Require(writer->AddKernel(
        "gpu", {name, {{"tile_m", tile_m}, {"tile_n", tile_n}, {"split_k", split_k}}}));
    for (uint32_t shape = 0; shape < 150; ++shape) {
      const Layer layer = LayerNumber(shape);
      const Dimension sizes[] = {
          {"m", layer.batch * layer.size}, {"n", layer.out_channels}, {"k", layer.in_channels}};
      const Problem problem = Take(Problem::Custom(operation, sizes, {}));
      const double time_ns = 2000.0 * split_k + problem.OperationCount() / (tile_m + tile_n);
      Require(writer->AddTiming("gpu", name, problem, {time_ns}));
    }
  }
}

}  // namespace

Figures MeasureThreads(const Selector& selector, int thread_count) {
  uint32_t next_layer = 1 << 28;
  const auto speedup = [&](uint32_t lookups, bool repeats) {
    double fastest_ns[2] = {std::numeric_limits<double>::max(), std::numeric_limits<double>::max()};
    for (int round = 0; round < 40; ++round) {
      const double round_ns = WallNsOnThreads(round % 2 == 0 ? 1 : thread_count, [&](int thread) {
        for (uint32_t i = 0; i < lookups; ++i) {
          LookUp(selector, LayerNumber(repeats ? i % 1000 : next_layer + thread * lookups + i));
        }
      });
      fastest_ns[round % 2] = std::min(fastest_ns[round % 2], round_ns);
      if (!repeats) next_layer += thread_count * lookups;
    }
    return thread_count * fastest_ns[0] / fastest_ns[1];
  };
  return {{"threads", thread_count},
          {"repeat_thread_speedup", speedup(100'000, true)},
          {"modelled_thread_speedup", speedup(8'000, false)}};
}

Figures MeasureMemory(const Registry& registry) {
  constexpr int kThreads = 16;
  constexpr uint32_t kShapes = 10'000'000;
  malloc_trim(0);
  const double before = ResidentBytes();
  const Selector selector = Take(Selector::Create(registry));
  const auto growth_after = [&](uint32_t first, uint32_t end) {
    WallNsOnThreads(kThreads, [&](int thread) {
      for (uint32_t i = first + thread; i < end; i += kThreads) LookUp(selector, LayerNumber(i));
    });
    return ResidentBytes() - before;
  };
  return {{"resident_bytes_after_100k_shapes", growth_after(0, 100'000)},
          {"resident_bytes_after_10m_shapes", growth_after(100'000, kShapes)}};
}

Figures MeasureOpening(const std::string& path, const std::string& prefix) {
  double open_ns = std::numeric_limits<double>::max();
  double selector_ns = open_ns;
  double resident_bytes = 0;
  for (int round = 0; round < 15; ++round) {
    // Each round pays for fresh pages, as a program that has just started does.
    malloc_trim(0);
    const double before = ResidentBytes();
    std::optional<Registry> registry;
    std::optional<Selector> selector;
    open_ns = std::min(open_ns, TimeNs([&] { registry = Take(Registry::Open(path)); }));
    if (registry->devices().empty()) throw std::runtime_error(path + " has no devices");
    const SelectorOptions options{.device = registry->devices()[0]};
    selector_ns = std::min(selector_ns,
                           TimeNs([&] { selector = Take(Selector::Create(*registry, options)); }));
    resident_bytes = ResidentBytes() - before;
  }
  // A registry holds a copy of its file.
  const auto file_bytes = static_cast<double>(std::filesystem::file_size(path));
  return {{prefix + "file_bytes", file_bytes},
          {prefix + "open_ms", open_ns / 1e6},
          {prefix + "create_selector_ms", selector_ns / 1e6},
          {prefix + "resident_bytes", resident_bytes + file_bytes}};
}

Figures MeasureOpeningBySize(const std::string& folder) {
  const std::string path = folder + "/sized.reg";
  Writer writer;
  Require(writer.AddDevice({.name = "gpu", .compute_units = 132}));
  Figures figures;
  int operations = 0;
  for (const int megabytes : {5, 50}) {
    while (operations < 2 * megabytes) AddOperation(operations++, &writer);
    writer.Fit({.with_residual = false});
    Require(writer.Publish(path));
    const Figures more = MeasureOpening(path, fmt::format("at_{}mb_", megabytes));
    figures.insert(figures.end(), more.begin(), more.end());
  }
  return figures;
}

}  // namespace planreg::bench
