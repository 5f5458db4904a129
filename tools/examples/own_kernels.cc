// An engine whose kernels are not OpenCL: it times them itself, writes a registry, and then asks it
// about shapes that it never timed. Plain C++ functions stand in for CUDA or Metal kernels.
//
//   example_own_kernels own_kernels.planreg
#include <planreg/selector.h>
#include <planreg/writer.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <vector>

namespace {

// dst[m, n] = src[m, k] * wei[k, n], all row-major.
struct Product {
  int64_t m, n, k;
  std::vector<float> src = SmallIntegers(m * k);
  std::vector<float> wei = SmallIntegers(k * n);
  std::vector<float> dst = std::vector<float>(m * n);

  // Their sums are exact in any order, so results can be compared for equality.
  static std::vector<float> SmallIntegers(int64_t count) {
    std::vector<float> values(count);
    std::minstd_rand random(count);
    for (float& value : values) value = static_cast<float>(random() % 8);
    return values;
  }
};

// Keeps a tile of outputs in registers. It needs n to be a multiple of TileN.
template <int TileM, int TileN>
void Multiply(Product& p) {
  for (int64_t row = 0; row < p.m; row += TileM) {
    for (int64_t col = 0; col < p.n; col += TileN) {
      float sums[TileM][TileN] = {};
      for (int64_t i = 0; i < p.k; ++i) {
        for (int y = 0; y < TileM; ++y) {
          const float factor = p.src[std::min(row + y, p.m - 1) * p.k + i];
          for (int x = 0; x < TileN; ++x) sums[y][x] += factor * p.wei[i * p.n + col + x];
        }
      }
      for (int y = 0; y < TileM && row + y < p.m; ++y) {
        std::copy_n(sums[y], TileN, &p.dst[(row + y) * p.n + col]);
      }
    }
  }
}

struct Kernel {
  void (*launch)(Product&);
  int tile_m, tile_n;
};

// By symbol, as in a GPU module. A plan's payload is the symbol; it could be the machine code.
const std::map<std::string, Kernel, std::less<>> kModule = {
    {"multiply_1x1", {Multiply<1, 1>, 1, 1}},
    {"multiply_4x1", {Multiply<4, 1>, 4, 1}},
    {"multiply_1x16", {Multiply<1, 16>, 1, 16}},
    {"multiply_4x4", {Multiply<4, 4>, 4, 4}}};

constexpr char kDevice[] = "This processor";

void Check(const planreg::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message().c_str());
  std::exit(1);
}

template <typename T>
T Take(planreg::Result<T> result) {
  Check(result.status());
  return *std::move(result);
}

planreg::Problem ProblemOf(const Product& product) {
  constexpr auto kRowMajor = planreg::Layout::Plain();
  return Take(planreg::Problem::Matmul(
      {.m = product.m, .n = product.n, .k = product.k},
      {.src_layout = kRowMajor, .wei_layout = kRowMajor, .dst_layout = kRowMajor}));
}

bool IsCorrect(const Product& p) {
  for (int64_t at = 0; at < p.m * p.n; ++at) {
    float sum = 0;
    for (int64_t i = 0; i < p.k; ++i) sum += p.src[at / p.n * p.k + i] * p.wei[i * p.n + at % p.n];
    if (p.dst[at] != sum) return false;
  }
  return true;
}

planreg::Timing Time(const Kernel& kernel, Product& product) {
  std::fill(product.dst.begin(), product.dst.end(), NAN);
  double runs_ns[5];
  for (double& run_ns : runs_ns) {
    const auto start = std::chrono::steady_clock::now();
    kernel.launch(product);
    const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
    run_ns = std::max(1.0, static_cast<double>(taken.count()));
  }
  const auto [fastest, slowest] = std::ranges::minmax(runs_ns);
  return {.time_ns = fastest, .spread = slowest / fastest - 1};
}

void WriteRegistry(const std::string& path) {
  planreg::Writer writer;
  Check(writer.AddDevice({.name = kDevice, .is_gpu = false, .compute_units = 1}));
  for (const auto& [symbol, kernel] : kModule) {
    Check(writer.AddKernel(kDevice,
                           {.name = symbol,
                            .parameters = {{"tile_m", kernel.tile_m}, {"tile_n", kernel.tile_n}},
                            .payload = symbol,
                            .reqs = {"b == 1", "n % tile_n == 0"}}));
  }
  for (const int64_t m : {1, 2, 5, 16, 64}) {
    for (const int64_t n : {3, 16, 36, 128}) {
      for (const int64_t k : {16, 60, 256}) {
        Product product{m, n, k};
        const planreg::Problem problem = ProblemOf(product);
        for (const auto& [symbol, kernel] : kModule) {
          if (n % kernel.tile_n != 0) continue;
          const planreg::Timing timing = Time(kernel, product);
          // The writer takes timings on trust, so checking results is up to the engine.
          Check(IsCorrect(product) ? writer.AddTiming(kDevice, symbol, problem, timing)
                                   : writer.AddFailure(kDevice, symbol, problem,
                                                       planreg::Failure::kWrongResult, ""));
        }
      }
    }
  }
  Check(writer.Publish(path));
}

bool RunBestKernel(const planreg::Selector& selector, Product product) {
  const planreg::Problem problem = ProblemOf(product);
  planreg::Candidate best;
  if (!selector.Select(problem, {&best, 1}).ok()) {
    std::fprintf(stderr, "%s\n", selector.Explain(problem).reason.c_str());
    return false;
  }
  planreg::Plan plan;
  Check(selector.Resolve(problem, best, &plan));
  const std::string symbol(reinterpret_cast<const char*>(plan.payload().data()),
                           plan.payload().size());
  const planreg::Timing timing = Time(kModule.at(symbol), product);
  std::printf("%s: %s, predicted %.0f ns, took %.0f ns\n", problem.ToString().c_str(),
              symbol.c_str(), best.time_ns, timing.time_ns);
  return IsCorrect(product);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s REGISTRY\n", argv[0]);
    return 2;
  }
  WriteRegistry(argv[1]);
  const auto selector = Take(planreg::Selector::Create(Take(planreg::Registry::Open(argv[1]))));
  const bool are_correct = RunBestKernel(selector, {1, 96, 200}) &&
                           RunBestKernel(selector, {48, 100, 80}) &&
                           RunBestKernel(selector, {40, 7, 120});
  return are_correct ? 0 : 1;
}
