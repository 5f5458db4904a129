#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

Writer EmptyWriter(const DeviceInfo& device) {
  Writer writer;
  RequireOk(writer.AddDevice(device));
  return writer;
}

Selector Layered(Writer upper, Writer lower, const SelectorOptions& options = {}) {
  const Registry layers[] = {RegistryOf(std::move(upper)), RegistryOf(std::move(lower))};
  return Value(Selector::Create(layers, options));
}

// One kernel, whose time is that of its waves on 16 compute units.
Writer WaveWriter(const DeviceInfo& device) {
  Writer writer = EmptyWriter(device);
  RequireOk(writer.AddKernel(device.name, {"waves", {{"tile_m", 32}, {"tile_n", 32}}}));
  for (int tiles = 16; tiles <= 640; tiles += 13) {
    RequireOk(writer.AddTiming(device.name, "waves", Product(32 * tiles, 32, 64),
                               {1000 * std::ceil(tiles / 16.0), 0, false}));
  }
  return writer;
}

TEST_CASE("Merged devices answer as each did alone, and another gets a typed status") {
  const auto second_writer = [] {
    Writer writer = EmptyWriter(TestDevice("b"));
    AddTimedKernel(&writer, {.name = "plain"}, 1, "b");
    AddTimedKernel(&writer, {.name = "atomic"}, 5, "b");
    writer.Fit({.with_residual = false});
    return writer;
  };
  Writer merged = ProductWriter(TestDevice("a"));
  RequireOk(merged.Merge(second_writer()));
  const Registry registry = RegistryOf(std::move(merged));
  const Selector alone[] = {SelectorOf(ProductWriter(TestDevice("a"))),
                            SelectorOf(second_writer())};
  for (const Selector& single : alone) {
    const Selector joint = Value(Selector::Create(registry, {.device = {single.device().name}}));
    for (const int size : {7, 100, 5000}) {
      const Problem problem = Product(size, size, size);
      CHECK(Ranked(joint, problem) == Ranked(single, problem));
      CHECK(Best(joint, problem).time_ns == Best(single, problem).time_ns);
    }
  }
  CheckError(Selector::Create(registry, {.device = {"c"}}).status(), StatusCode::kUnknownDevice,
             "no entry for 'c'; it has 'a', 'b'");
  CheckError(Selector::Create(registry).status(), StatusCode::kUnknownDevice, "name one of");
  CheckError(Selector::Create(std::span<const Registry>()).status(), StatusCode::kUnknownDevice,
             "no devices");
}

TEST_CASE("The nearest device lends its models, but not its pins or measured results") {
  const Problem problem = Product(100, 200, 300);
  Writer writer = ProductWriter({.name = "large", .vendor = "Acme", .compute_units = 100});
  RequireOk(writer.AddTiming("large", "split", problem, {51000}));
  RequireOk(writer.SetPin("large", "plain", problem));
  RequireOk(writer.AddDevice({.name = "small", .vendor = "Acme", .compute_units = 10}));
  RequireOk(writer.AddDevice({.name = "rival", .vendor = "Other", .compute_units = 80}));
  const Registry registry = RegistryOf(std::move(writer));
  SelectorOptions options{.device = {.name = "new", .vendor = "Acme", .compute_units = 80},
                          .allow_nearest_device = true};
  const Selector selector = Value(Selector::Create(registry, options));
  CHECK(selector.is_nearest_device());
  CHECK(selector.device().name == "large");
  CHECK(Ranked(selector, problem, {}, 2) == "atomic:extrapolated split:extrapolated");
  CHECK_THAT(selector.Explain(problem).notes.at(0), ContainsSubstring("nearest device, 'large'"));
  options.device.name = "small";
  CHECK_FALSE(Value(Selector::Create(registry, options)).is_nearest_device());
}

TEST_CASE("A changed driver is reported, and the policy says what it costs") {
  const Problem problem = Product(100, 200, 300);
  Writer writer = ProductWriter();
  RequireOk(writer.AddTiming("gpu", "split", problem, {51000}));
  const Registry shipped = RegistryOf(std::move(writer));
  CHECK(Value(Selector::Create(shipped, {.device = TestDevice()})).staleness().empty());

  SelectorOptions options{.device = {.name = "gpu", .driver = "2.0"}};
  const Selector kept = Value(Selector::Create(shipped, options));
  CHECK(kept.staleness() == "'gpu' was timed with driver 1.0, and now has driver 2.0");
  CHECK(Ranked(kept, problem, {}, 1) == "split:measured");
  options.stale_policy = StalePolicy::kModelsOnly;
  CHECK(Ranked(Value(Selector::Create(shipped, options)), problem, {}, 1) == "atomic");

  Writer fresh = EmptyWriter(options.device);
  AddTimedKernel(&fresh, {.name = "new"}, 50);
  RequireOk(fresh.AddTiming("gpu", "new", problem, {650000}));
  const Registry layers[] = {RegistryOf(std::move(fresh)), shipped};
  CHECK(Ranked(Value(Selector::Create(layers, options)), problem) ==
        "atomic split aligned plain new:measured");

  options.stale_policy = StalePolicy::kRefuse;
  CheckError(Selector::Create(shipped, options).status(), StatusCode::kStale,
             "driver 1.0, and now has driver 2.0");
}

TEST_CASE("A local registry lies over a shipped one") {
  const Problem problem = Product(100, 200, 300);
  const Problem other = Product(300, 200, 100);
  Writer shipped = ProductWriter();
  RequireOk(shipped.AddTiming("gpu", "split", problem, {51000}));
  RequireOk(shipped.SetPin("gpu", "split", other));
  Writer local = EmptyWriter(TestDevice());
  AddTimedKernel(&local, {.name = "plain", .payload = "local"}, 1);
  AddTimedKernel(&local, {.name = "own"}, 100);
  RequireOk(local.AddTiming("gpu", "own", problem, {1300000}));
  RequireOk(local.SetPin("gpu", "aligned", other));
  RequireOk(local.AddKernel("gpu", {.name = "atomic"}));
  RequireOk(local.AddFailure("gpu", "atomic", problem, Failure::kCrash, "here only"));
  const Selector selector = Layered(std::move(local), std::move(shipped));
  CHECK(Ranked(selector, problem) == "own:measured split:measured plain aligned");
  CHECK(Ranked(selector, other) == "aligned:pinned plain split own");
  Plan plan;
  RequireOk(selector.Resolve(other, Best(selector, other, {.kernel = "plain"}), &plan));
  CHECK(plan.payload().size() == 5);
}

TEST_CASE("A kernel that two layers define alike keeps the model with more samples") {
  const Problem timed = Product(100, 200, 300);
  const Problem biased = Parsed("matmul --bia_dt=f32 --wtag=ba 64x64:64x64");
  const auto local_writer = [&] {
    Writer local = EmptyWriter(TestDevice());
    RequireOk(local.AddKernel("gpu", {.name = "plain", .parameters = {{"stages", 1}}}));
    RequireOk(local.AddTiming("gpu", "plain", timed, {10}));
    RequireOk(local.AddTiming("gpu", "plain", biased, {10}));
    RequireOk(local.AddExtension("gpu", "plain", timed, {"long sums", "k > 1000", false}));
    return local;
  };
  const Selector selector = Layered(local_writer(), ProductWriter());
  const Problem other = Product(2000, 2000, 1000);
  CHECK(Ranked(selector, other) == "atomic split aligned plain");
  CHECK(Best(selector, other, {.kernel = "plain"}).time_ns ==
        Best(SelectorOf(ProductWriter()), other, {.kernel = "plain"}).time_ns);
  CHECK(Ranked(selector, timed) == "plain:measured atomic split aligned");
  CHECK(Ranked(selector, Product(100, 200, 1004)) == "atomic split aligned");
  CHECK(selector.Explain(Product(100, 200, 1004)).kernels.back().obstacle ==
        "failed its check with long sums");

  // Traits that only the smaller layer has timed are served, whichever is on top.
  for (const Selector& either :
       {Layered(local_writer(), ProductWriter()), Layered(ProductWriter(), local_writer())}) {
    CHECK(Ranked(either, biased) == "plain:measured");
    Plan plan;
    RequireOk(either.Resolve(biased, Best(either, biased), &plan));
    CHECK(plan.buffers()[1].layout.ToString() == "ba");
  }
}

TEST_CASE("A layer's measured results do not follow a kernel whose source has changed") {
  const Problem problem = Parsed("conv --dir=FWD_I mb2ic8ih10oc40kh1");
  const auto writer_with = [&](std::string source, bool is_exact) {
    Writer writer = EmptyWriter(TestDevice());
    FamilySpec family = PlainFamily("plain", "conv");
    family.sources[0].text = std::move(source);
    Value(writer.AddFamily(family));
    Value(writer.AddDescriptor("gpu", problem, "plain", {}));
    RequireOk(writer.AddTiming("gpu", "plain", problem, {5000, 0, is_exact}));
    return writer;
  };
  CHECK(Ranked(Layered(writer_with("old", false), writer_with("old", true)), problem) ==
        "plain:measured");
  CHECK(Ranked(Layered(writer_with("new", false), writer_with("old", true)), problem) == "plain");
}

TEST_CASE("A model reads the count of compute units that it was fitted with") {
  const Problem problem = Product(32 * 320, 32, 64);
  const auto predicts_20_waves = [&](const Selector& selector) {
    return Best(selector, problem).time_ns == Approx(20000).epsilon(0.1);
  };
  CHECK(predicts_20_waves(Layered(EmptyWriter({"gpu"}), WaveWriter(TestDevice()))));
  CHECK(predicts_20_waves(Layered(EmptyWriter(TestDevice()), WaveWriter({"gpu"}))));
  CHECK(predicts_20_waves(SelectorOf(WaveWriter({"gpu"}), {.device = TestDevice()})));
  CHECK_FALSE(
      predicts_20_waves(SelectorOf(WaveWriter(TestDevice()), {.device = {.compute_units = 64}})));
}

}  // namespace
}  // namespace planreg::testing
