#include "planreg/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "importer/writer/prune/prune.h"
#include "planreg/selector.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

constexpr std::string_view kCard = "card";
constexpr int kTileSizes[] = {16, 32, 64, 128};

Problem Product(int64_t m, int64_t n, int64_t k, const Traits& traits = {}) {
  return Value(Problem::Matmul({.m = m, .n = n, .k = k}, traits));
}

// Sizes from 16 to 2,048, evenly spread in their logarithm.
Problem DrawnProduct(int seed) {
  std::mt19937 random(seed);
  const auto size = [&] { return std::llround(std::exp2(4 + random() % 7000 / 1000.0)); };
  const int64_t m = size(), n = size();
  return Product(m, n, size());
}

// On 20 units. Larger tiles are more efficient, and waste more.
double TrueTimeNs(const Problem& problem, int tile_m, int tile_n) {
  std::map<std::string_view, double> size;
  for (const Dimension& dimension : problem.Dimensions()) size[dimension.name] = dimension.size;
  const double groups = std::ceil(size["m"] / tile_m) * std::ceil(size["n"] / tile_n);
  const double step_ns = 0.02 * tile_m * tile_n + 0.5 * (tile_m + tile_n);
  return 2000 + std::ceil(groups / 20) * std::ceil(size["k"] / 8) * step_ns;
}

std::string TileName(int tile_m, int tile_n) { return fmt::format("t{}x{}", tile_m, tile_n); }

struct Measurement {
  int tile_m;
  int tile_n;
  Problem problem;
};

// Each kernel meets each problem with a chance of one in `sparseness`.
std::vector<Measurement> Measurements(int problems, unsigned sparseness = 1) {
  std::mt19937 random(7);
  std::vector<Measurement> list;
  for (int i = 0; i < problems; ++i) {
    for (const int tile_m : kTileSizes) {
      for (const int tile_n : kTileSizes) {
        if (random() % sparseness == 0) list.push_back({tile_m, tile_n, DrawnProduct(i)});
      }
    }
  }
  return list;
}

Writer WriterWithCard(uint64_t compute_units = 20) {
  Writer writer;
  RequireOk(writer.AddDevice({.name = std::string(kCard), .compute_units = compute_units}));
  return writer;
}

Writer WriterOf(std::span<const Measurement> list, bool with_tiles = true, uint64_t units = 20) {
  Writer writer = WriterWithCard(units);
  for (const auto& [tile_m, tile_n, problem] : list) {
    ExternalKernel kernel{.name = TileName(tile_m, tile_n)};
    if (with_tiles) kernel.parameters = {{"tile_m", tile_m}, {"tile_n", tile_n}, {"tile_k", 8}};
    RequireOk(writer.AddKernel(kCard, kernel));
    RequireOk(writer.AddTiming(kCard, kernel.name, problem, {TrueTimeNs(problem, tile_m, tile_n)}));
  }
  return writer;
}

std::string BytesOf(Writer* writer) {
  const TempFolder folder;
  RequireOk(writer->Publish(folder / "r"));
  return ReadFile(folder / "r");
}

std::string BytesOf(Writer writer) { return BytesOf(&writer); }

Selector SelectorOf(Writer writer) {
  const TempFolder folder;
  RequireOk(writer.Publish(folder / "r"));
  return Value(Selector::Create(Value(Registry::Open(folder / "r"))));
}

// Empty if nothing fits.
std::string PickOf(const Selector& selector, const Problem& problem, const Query& query = {}) {
  Candidate first;
  return selector.Select(problem, {&first, 1}, query).ok() ? std::string(first.kernel) : "";
}

double UnseenShare(const Selector& selector) {
  constexpr int kProblems = 200;
  double log_sum = 0;
  for (int i = 0; i < kProblems; ++i) {
    const Problem problem = DrawnProduct(10000 + i);
    std::map<std::string, double> times_ns;
    double best_ns = HUGE_VAL;
    for (const int tile_m : kTileSizes) {
      for (const int tile_n : kTileSizes) {
        best_ns = std::min(
            best_ns, times_ns[TileName(tile_m, tile_n)] = TrueTimeNs(problem, tile_m, tile_n));
      }
    }
    log_sum += std::log(best_ns / times_ns.at(PickOf(selector, problem)));
  }
  return std::exp(log_sum / kProblems);
}

void AddTimed(Writer* writer, const ExternalKernel& kernel, const Problem& problem,
              double time_ns) {
  RequireOk(writer->AddKernel(kCard, kernel));
  RequireOk(writer->AddTiming(kCard, kernel.name, problem, {time_ns}));
}

TEST_CASE("A sparse matmul table with tile sizes gives near-best picks on unseen shapes") {
  CHECK(UnseenShare(SelectorOf(WriterOf(Measurements(60, 4)))) > 0.995);
}

TEST_CASE("A table without tile sizes gives good picks on unseen shapes") {
  CHECK(UnseenShare(SelectorOf(WriterOf(Measurements(100), /*with_tiles=*/false))) > 0.95);
}

TEST_CASE("The file depends neither on the order of calls nor on how the samples were split") {
  std::vector<Measurement> list = Measurements(12);
  const std::string bytes = BytesOf(WriterOf(list));
  std::shuffle(list.begin(), list.end(), std::mt19937(1));
  CHECK((BytesOf(WriterOf(list)) == bytes));

  Writer merged = WriterOf(std::span(list).subspan(50));
  merged.Fit();
  RequireOk(merged.Merge(WriterOf(std::span(list).first(70))));
  CHECK((BytesOf(&merged) == bytes));

  const TempFolder folder;
  Writer reopened = Value(Writer::Open(folder.Write("r", bytes)));
  reopened.Fit({.everything = true});
  CHECK((BytesOf(&reopened) == bytes));
}

TEST_CASE("Learning the compute units refits the models, and a different count is refused") {
  const std::vector<Measurement> list = Measurements(12);
  const std::string bytes = BytesOf(WriterOf(list));
  Writer first = WriterOf(list, true, 0);
  first.Fit();
  Writer second = WriterWithCard();
  RequireOk(second.Merge(first));
  RequireOk(first.Merge(WriterWithCard()));
  CheckError(first.Merge(WriterWithCard(30)), StatusCode::kInvalidArgument, "20 compute units");
  CHECK((BytesOf(&first) == bytes));
  CHECK((BytesOf(&second) == bytes));
}

TEST_CASE("A kernel serves its own traits, in every math mode that allows its precision") {
  using enum MathMode;
  Writer writer = WriterWithCard();
  const auto in_mode = [](MathMode mode) { return Product(64, 64, 64, {.math_mode = mode}); };
  AddTimed(&writer, {.name = "strict"}, Product(8, 8, 8), 4000);
  AddTimed(&writer, {.name = "tf32"}, Product(8, 8, 8, {.math_mode = kTf32}), 2000);
  AddTimed(&writer, {.name = "bf16"}, Product(8, 8, 8, {.math_mode = kBf16}), 1000);
  const Selector selector = SelectorOf(std::move(writer));
  const auto offered = [&](MathMode mode) {
    Candidate candidates[4];
    std::set<std::string_view> names;
    const size_t count = selector.Select(in_mode(mode), candidates).count;
    for (size_t i = 0; i < count; ++i) names.insert(candidates[i].kernel);
    return names;
  };
  using Names = std::set<std::string_view>;
  CHECK(offered(kStrict) == Names{"strict"});
  CHECK(offered(kTf32) == Names{"strict", "tf32"});
  CHECK(offered(kF16) == Names{"strict", "tf32"});
  CHECK(offered(kBf16) == Names{"strict", "tf32", "bf16"});
  CHECK(offered(kAny) == Names{"strict", "tf32", "bf16"});
  CHECK(PickOf(selector, Product(8, 8, 8, {.bias_type = DataType::kF32})).empty());
}

TEST_CASE("A kernel that was timed on some layouts serves open ones, and its plan names them") {
  const auto conv = [](std::string_view tags, std::string_view shape) {
    return Value(Problem::Parse(fmt::format("conv --dir=FWD_I {} {}", tags, shape)));
  };
  Writer writer = WriterWithCard();
  // With one pixel, channels first and channels last are the same in memory.
  AddTimed(&writer, {.name = "first"}, conv("--stag=abx --dtag=abx", "mb2ic8ih1oc8kh1"), 1000);
  AddTimed(&writer, {.name = "last"}, conv("--stag=axb --dtag=axb", "mb2ic8ih1oc8kh1"), 1000);
  const TempFolder folder;
  RequireOk(writer.Publish(folder / "r"));
  Writer reopened = Value(Writer::Open(folder / "r"));
  CHECK((BytesOf(&reopened) == ReadFile(folder / "r")));
  const Selector selector = SelectorOf(std::move(reopened));
  const Problem open = conv("", "mb2ic8ih6oc8kh3");
  Candidate candidates[3];
  REQUIRE(selector.Select(open, candidates).count == 2);
  for (const Candidate& candidate : std::span(candidates).first(2)) {
    Plan plan;
    RequireOk(selector.Resolve(open, candidate, &plan));
    for (const PlanBuffer& buffer : plan.buffers()) {
      const std::string_view timed_on = candidate.kernel == "first" ? "abx" : "axb";
      CHECK(buffer.layout.ToString() == (buffer.name == "wei" ? "any" : timed_on));
    }
  }
  CHECK(PickOf(selector, conv("--stag=axb", "mb2ic8ih6oc8kh3")) == "last");
  CHECK(PickOf(selector, conv("--stag=axb --dtag=abx", "mb2ic8ih6oc8kh3")).empty());
}

TEST_CASE("Pruning keeps a kernel for each choice of layouts, whichever is the fastest") {
  Writer writer = WriterWithCard();
  Value(writer.AddFamily(
      {.name = "f",
       .operation = "matmul",
       .parameters = {"form"},
       .label = "{form}",
       .dst_layout = "form == 0 ? layout(dst, 'abcdfe') : layout(dst, 'abx')",
       .sources = {{"f.cl", "kernel void f() {}"}},
       .steps = {{.kernel = "f", .sources = {"f.cl"}, .global = {"1"}, .local = {"1"}}}}));
  for (const int64_t form : {0, 1, 2}) {
    const std::string name = Value(writer.AddDescriptor(kCard, DrawnProduct(0), "f", {&form, 1}));
    for (int i = 0; i < 12; ++i) {
      const double time_ns = (1 + form) * TrueTimeNs(DrawnProduct(i), 32, 32);
      RequireOk(writer.AddTiming(kCard, name, DrawnProduct(i), {time_ns, 0, false}));
    }
  }
  writer.Fit({.pruning = Pruning::kOn});
  const Selector selector = SelectorOf(std::move(writer));
  Candidate offered[3];
  REQUIRE(selector.Select(DrawnProduct(99), offered).count == 2);
  CHECK(offered[1].kernel == "f_1");
}

TEST_CASE("A parameter may have any name, and leaves the model's own names alone") {
  const auto time_with = [](const std::string& name) {
    Writer writer = WriterWithCard();
    for (int i = 0; i < 12; ++i) {
      AddTimed(&writer, {.name = "a", .parameters = {{"tile_m", 32}, {"tile_n", 32}, {name, 3}}},
               DrawnProduct(i), TrueTimeNs(DrawnProduct(i), 32, 32));
    }
    Candidate first;
    const Selector selector = SelectorOf(std::move(writer));
    REQUIRE(selector.Select(DrawnProduct(99), {&first, 1}).ok());
    return first.time_ns;
  };
  const double expected = time_with("stages");
  for (const char* name : {"groups", "steps", "resident", "m", "compute_units", "2 words", "min"}) {
    INFO(name);
    CHECK(time_with(name) == expected);
  }
}

TEST_CASE("A failure rejects a kernel, but being cut short does not") {
  Writer writer = WriterWithCard();
  AddTimed(&writer, {.name = "wrong"}, Product(8, 8, 8), 1000);
  AddTimed(&writer, {.name = "slow"}, Product(8, 8, 8), 9000);
  RequireOk(writer.AddFailure(kCard, "wrong", Product(9, 9, 9), Failure::kWrongResult, "edge"));
  RequireOk(writer.AddFailure(kCard, "slow", Product(9, 9, 9), Failure::kCutShort, ""));
  const Selector selector = SelectorOf(std::move(writer));
  CHECK(PickOf(selector, Product(8, 8, 8)) == "slow");
  CHECK(PickOf(selector, Product(9, 9, 9)) == "slow");
}

TEST_CASE("Pruning sets losers aside, but not the only kernel for some problems") {
  Writer writer = WriterWithCard();
  for (const int size : {64, 128, 256}) {
    AddTimed(&writer, {.name = "aligned", .reqs = {"m % 8 == 0"}}, Product(size, 8, 8), size);
    AddTimed(&writer, {.name = "general"}, Product(size, 8, 8), 2 * size);
    AddTimed(&writer, {.name = "loser"}, Product(size, 8, 8), 3 * size);
  }
  writer.Fit({.pruning = Pruning::kOn});
  const Selector selector = SelectorOf(std::move(writer));
  Candidate candidates[3];
  CHECK(selector.Select(Product(96, 8, 8), candidates).count == 2);
  CHECK(selector.Select(Product(96, 8, 8), candidates, {.scope = Scope::kTimed}).count == 3);
  CHECK(PickOf(selector, Product(97, 8, 8)) == "general");
}

TEST_CASE("Pruning keeps a kernel only if the samples lose a quarter of a percent without it") {
  const auto keeps_rival = [](double rival_ns) -> bool {
    const internal::PruneKernel kernels[] = {{{{0, 100}, {1, 100}}}, {{{0, 200}, {1, rival_ns}}}};
    return internal::ChooseKept(kernels, 2)[1];
  };
  CHECK_FALSE(keeps_rival(99.55));
  CHECK(keeps_rival(99.45));
}

TEST_CASE("In pruning, the problems that one family wins hide no loss on another's") {
  const auto keeps_rival = [](int family) -> bool {
    internal::PruneKernel kernels[] = {{.times = {{0, 101}}},
                                       {.times = {{0, 100}}, .family = family}};
    for (uint32_t problem = 1; problem < 10; ++problem) kernels[0].times.push_back({problem, 100});
    return internal::ChooseKept(kernels, 10)[1];
  };
  CHECK_FALSE(keeps_rival(0));
  CHECK(keeps_rival(1));
}

TEST_CASE("A call that fails changes nothing") {
  const std::vector<Measurement> list = Measurements(3);
  Writer writer = WriterOf(list);
  const Problem problem = Product(8, 8, 8);
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  for (const double time_ns : {0.0, -1.0, 1e300, 1e-300, std::nan("")}) {
    CheckError(writer.AddTiming(kCard, "t16x16", problem, {time_ns}), kInvalid, "not a timing");
  }
  CheckError(writer.AddTiming("other", "t16x16", problem, {1}), StatusCode::kUnknownDevice,
             "other");
  CheckError(writer.AddTiming(kCard, "absent", problem, {1}), StatusCode::kNotFound, "absent");
  CheckError(writer.AddKernel(kCard, {.name = "a", .parameters = {{"tile_m", 0}}}), kInvalid,
             "tile_m");
  RequireOk(writer.AddKernel(kCard, {.name = "t16x16", .reqs = {"no_such_size > 1"}}));
  CheckError(writer.AddTiming(kCard, "t16x16", problem, {1}), kInvalid, "no_such_size");
  const Range ranges[] = {{"width", 1, 2}};
  CheckError(writer.SetPin(kCard, "t16x16", problem, ranges), kInvalid, "width");
  CheckError(writer.SetPin(kCard, "", problem), StatusCode::kNotFound, "no such pin");

  Writer other = WriterWithCard();
  AddTimed(&other, {.name = "new"}, problem, 1);
  AddTimed(&other, {.name = "t32x32", .payload = "other code"}, problem, 1);
  CheckError(writer.Merge(other), kInvalid, "t32x32");
  CHECK((BytesOf(&writer) == BytesOf(WriterOf(list))));
}

}  // namespace
}  // namespace planreg::testing
