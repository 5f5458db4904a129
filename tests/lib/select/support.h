// Small registries for tests, written through the public writer with made-up timings.
#pragma once

#include <fmt/core.h>

#include <cmath>

#include "lib/base/random.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/support/testing.h"

namespace planreg::testing {

inline DeviceInfo TestDevice(std::string name = "gpu") {
  return {.name = std::move(name), .vendor = "Acme", .driver = "1.0", .compute_units = 16};
}

inline Problem Parsed(std::string_view text) { return Value(Problem::Parse(text)); }

inline Problem Product(int64_t m, int64_t n, int64_t k) {
  return Value(Problem::Matmul({.m = m, .n = n, .k = k}, {}));
}

// Times the kernel on 27 products, with sides from 32 to 2,048, at `slowness` ns for each 1,000
// operations. Only a model can use the timings.
inline void AddTimedKernel(Writer* writer, const ExternalKernel& kernel, double slowness,
                           std::string_view device = "gpu") {
  RequireOk(writer->AddKernel(device, kernel));
  for (const int m : {32, 256, 2048}) {
    for (const int n : {32, 256, 2048}) {
      for (const int k : {32, 256, 2048}) {
        const Problem problem = Product(m, n, k);
        const double time_ns = slowness * (1000 + problem.OperationCount() / 1000);
        RequireOk(writer->AddTiming(device, kernel.name, problem, {time_ns, 0, false}));
      }
    }
  }
}

// Four kernels of another API. By their models they rank: atomic, split, aligned, plain.
inline Writer ProductWriter(const DeviceInfo& device = TestDevice()) {
  Writer writer;
  RequireOk(writer.AddDevice(device));
  const ExternalKernel kernels[] = {
      {.name = "atomic", .parameters = {{"stages", 2}}, .deterministic = false},
      {.name = "split", .parameters = {{"stages", 3}}, .workspace_bytes = "8 * m * n"},
      {.name = "aligned",
       .parameters = {{"stages", 3}},
       .payload = {"a\0b", 3},
       .reqs = {"k % 4 == 0"}},
      {.name = "plain", .parameters = {{"stages", 1}}}};
  double slowness = 1;
  for (const ExternalKernel& kernel : kernels) {
    AddTimedKernel(&writer, kernel, slowness *= 2, device.name);
  }
  return writer;
}

inline StepSpec TestStep(std::string kernel, std::string groups, std::string threads) {
  return {.kernel = std::move(kernel),
          .sources = {"main.cl"},
          .global = {fmt::format("({}) * {}", groups, threads)},
          .local = {std::move(threads)},
          .arguments = {{"src"}, {"dst"}}};
}

// Wants channels last, whole vectors of channels, local memory and, when it splits, scratch.
inline FamilySpec TiledConvFamily() {
  FamilySpec family{.name = "tiled", .operation = "conv"};
  family.parameters = {"tile_m", "tile_n", "split_k", "width"};
  family.label = "{tile_m}x{tile_n}_k{split_k}_v{width}";
  family.reqs = {"icg % width == 0", "src_type == 'f32'"};
  family.values = {{"threads", "tile_m * tile_n // 16"}, {"shared", "(tile_m + tile_n) * 128"}};
  family.tables = {{"waste", {{1, 4}, {64, 1}}}};
  family.terms = {{"narrow", "interp(waste, n) * groups"}};
  family.src_layout = "layout(src, 'axb')";
  family.wei_layout = "layout(wei, 'axcb')";
  family.dst_layout = "layout(dst, 'axb')";
  family.scratch = {{"parts", "split_k > 1 ? 4 * split_k * dst_elements : 0"}};
  family.sources = {{"main.cl", "// tiled"}};
  family.cost_model = CostModel::kTiled;
  StepSpec product = TestStep("product", "groups", "threads");
  product.local_bytes = "shared";
  product.defines = {{"LOCAL_BYTES", "shared"}, {"WIDTH", "width"}};
  product.arguments = {
      {"src"}, {"wei"}, {"dst"}, {"parts"}, {"", "k", "1", PlanArgument::Kind::kInt}};
  StepSpec sum = TestStep("sum", "ceil_div(dst_elements, 32)", "32");
  sum.when = "split_k > 1";
  family.steps = {{.zero = "parts", .when = "split_k > 1"}, product, sum};
  return family;
}

inline FamilySpec PlainFamily(std::string name, std::string operation) {
  FamilySpec family{.name = name, .operation = std::move(operation), .is_fallback = true};
  family.sources = {{"main.cl", "// plain"}};
  family.steps = {TestStep(std::move(name), "ceil_div(dst_elements, 32)", "32")};
  return family;
}

inline Problem RandomConv(internal::Random& random, const Traits& traits = {}) {
  ConvShape shape{.batch = random.LogUniform(1, 32),
                  .in_channels = random.LogUniform(1, 64) * random.OneOf({1, 4, 4}),
                  .out_channels = random.LogUniform(2, 256)};
  shape.height = shape.width = {.input = random.Between(4, 56), .filter = random.OneOf({1, 3})};
  return Value(Problem::Conv(shape, traits));
}

// Twelve descriptors of TiledConvFamily, and fallbacks for convolutions and reorders.
inline Writer ConvWriter() {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  Value(writer.AddFamily(TiledConvFamily()));
  Value(writer.AddFamily(PlainFamily("plain", "conv")));
  Value(writer.AddFamily(PlainFamily("copy", "reorder")));
  internal::Random random(1);
  for (int i = 0; i < 24; ++i) {
    const Problem problem = RandomConv(random);
    const double work_ns = 2000 + problem.OperationCount() / 1000;
    Value(writer.AddDescriptor("gpu", problem, "plain", {}));
    RequireOk(writer.AddTiming("gpu", "plain", problem, {100 * work_ns}));
    for (const int64_t tile : {32, 64, 128}) {
      for (const int64_t split : {1, 4}) {
        for (const int64_t width : {1, 4}) {
          const int64_t values[] = {tile, tile, split, width};
          const std::string name = Value(writer.AddDescriptor("gpu", problem, "tiled", values));
          const double time_ns = work_ns * (2 + 32.0 / tile + 1.0 / split + 1.0 / width);
          RequireOk(writer.AddTiming("gpu", name, problem, {time_ns, 0, false}));
        }
      }
    }
    const Problem copy = Parsed(fmt::format(
        "reorder --dt=f32 --stag=abcdef --dtag=acdebf {}x64x1x14x14x1", random.LogUniform(1, 64)));
    Value(writer.AddDescriptor("gpu", copy, "copy", {}));
    RequireOk(writer.AddTiming("gpu", "copy", copy, {1000 + copy.ByteCount() / 1000}));
  }
  return writer;
}

// The bytes of the writer's registry, with linear models alone unless it was fitted before.
inline std::string BytesOf(Writer writer) {
  const TempFolder folder;
  writer.Fit({.with_residual = false});
  RequireOk(writer.Publish(folder / "test.reg"));
  return ReadFile(folder / "test.reg");
}

inline Registry RegistryOf(Writer writer) {
  const TempFolder folder;
  return Value(Registry::Open(folder.Write("test.reg", BytesOf(std::move(writer)))));
}

inline Selector SelectorOf(Writer writer, const SelectorOptions& options = {}) {
  return Value(Selector::Create(RegistryOf(std::move(writer)), options));
}

// The ranking in words: "plain:pinned split:measured atomic", then "!pin" and the like for what was
// ignored. It asks twice, and checks that the remembered answer is the same.
inline std::string Ranked(const Selector& selector, const Problem& problem, const Query& query = {},
                          size_t top = 6) {
  std::string texts[2];
  for (std::string& text : texts) {
    std::vector<Candidate> candidates(top);
    const Selection selection = selector.Select(problem, candidates, query);
    if (!selection.ok()) text = fmt::format(" {}", ToString(selection.code));
    for (const Candidate& candidate : std::span(candidates).first(selection.count)) {
      text += fmt::format(" {}", candidate.kernel);
      if (candidate.source != Source::kModelled)
        text += fmt::format(":{}", ToString(candidate.source));
    }
    if (selection.ignored.kernel) text += " !kernel";
    if (selection.ignored.parameters) text += " !parameters";
    if (selection.ignored.pin) text += " !pin";
    if (selection.ignored.ban) text += " !ban";
  }
  CHECK(texts[0] == texts[1]);
  return texts[0].substr(1);
}

inline Candidate Best(const Selector& selector, const Problem& problem, const Query& query = {}) {
  Candidate best;
  REQUIRE(selector.Select(problem, {&best, 1}, query).ok());
  return best;
}

}  // namespace planreg::testing
