#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

// "copy(src reordered)" for each step.
std::string StepsOf(const Plan& plan) {
  std::string text;
  for (const PlanStep& step : plan.steps()) {
    std::string buffers(step.kernel.empty() ? plan.buffers()[step.zeroed_buffer].name : "");
    for (const PlanArgument& argument : step.arguments) {
      if (argument.kind != PlanArgument::Kind::kBuffer) continue;
      buffers += fmt::format("{}{}", buffers.empty() ? "" : " ",
                             argument.buffer < 0 ? "null" : plan.buffers()[argument.buffer].name);
    }
    text += fmt::format("{}{}{}({})", text.empty() ? "" : " ", step.once ? "once:" : "",
                        step.kernel.empty() ? "zero" : step.kernel, buffers);
  }
  return text;
}

bool KeepsToLimits(const Plan& plan, const DeviceInfo& device, int64_t channels) {
  bool holds = plan.workspace_bytes() <= device.max_buffer_bytes;
  for (const PlanStep& step : plan.steps()) {
    holds &= step.local[0] <= device.max_threads && step.global[0] % step.local[0] == 0;
    for (const Parameter& define : step.defines) {
      const auto value = static_cast<uint64_t>(define.value);
      holds &= define.name == "WIDTH" ? channels % value == 0 : value <= device.max_local_bytes;
    }
  }
  uint64_t end = 0;
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (buffer.role != BufferRole::kScratch) continue;
    holds &= buffer.workspace_offset >= end && buffer.workspace_offset % 1024 == 0;
    end = buffer.workspace_offset + buffer.bytes;
  }
  return holds && end <= plan.workspace_bytes();
}

TEST_CASE("A plan lists buffers, zero-fills, launches and reorders") {
  const Selector selector = SelectorOf(ConvWriter());
  Plan plan;
  const auto resolve = [&](std::string_view options, const Query& query) {
    const Problem problem =
        Parsed(fmt::format("conv --dir=FWD_I {} mb2ic8ih10oc40kh3ph1", options));
    const Candidate best = Best(selector, problem, query);
    RequireOk(selector.Resolve(problem, best, &plan));
    CHECK(plan.workspace_bytes() == best.workspace_bytes);
    return StepsOf(plan);
  };
  CHECK(resolve("", {.kernel = "tiled_64x64_k4_v4"}) ==
        "zero(parts) product(src wei dst parts) sum(src dst)");
  CHECK(plan.family() == "tiled");
  CHECK(plan.workspace_bytes() == 4 * 4 * 2 * 40 * 10 * 10);
  CHECK(plan.buffers()[0].layout == Layout::ChannelsLast());
  const PlanStep& product = plan.steps()[1];
  CHECK(product.global[0] == 4 * 4 * 256);
  CHECK(product.sources[0] == "// tiled");
  CHECK(product.BuildOptions() == "-DLOCAL_BYTES=16384 -DWIDTH=4");
  CHECK(product.arguments.back().value == 72);

  Query query{.kernel = "tiled_64x64_k1_v4"};
  CHECK(resolve("--stag=axb --dtag=axb", query) == "product(src wei dst null)");
  CHECK(resolve("--stag=abx --dtag=abx", query) ==
        "copy(src reordered) product(reordered wei reordered null) copy(reordered dst)");
  CHECK(resolve("--wtag=abx", query) == "copy(wei reordered) product(src reordered dst null)");
  query.constant_weights = true;
  CHECK(resolve("--wtag=abx", query) == "once:copy(wei reordered) product(src reordered dst null)");
  CHECK(plan.workspace_bytes() == 0);
  CHECK(plan.buffers().back().role == BufferRole::kConstant);
}

TEST_CASE("A kernel of another API is never a plan's reorder") {
  Writer writer = ConvWriter();
  RequireOk(writer.AddKernel("gpu", {.name = "foreign", .any_traits = true}));
  RequireOk(writer.AddTiming(
      "gpu", "foreign", Parsed("reorder --dt=f32 --stag=abcdef --dtag=acdebf 2x8x1x10x10x1"), {1}));
  const Selector selector = SelectorOf(std::move(writer));
  const Problem problem = Parsed("conv --dir=FWD_I --stag=abx mb2ic8ih10oc40kh1");
  Plan plan;
  RequireOk(
      selector.Resolve(problem, Best(selector, problem, {.kernel = "tiled_64x64_k1_v4"}), &plan));
  CHECK(StepsOf(plan).starts_with("copy(src reordered)"));
}

TEST_CASE("A plan hands back the payload, and refuses a candidate from elsewhere") {
  const Selector selector = SelectorOf(ProductWriter());
  const Problem problem = Product(100, 200, 300);
  Candidate candidate = Best(selector, problem, {.kernel = "aligned"});
  Plan plan;
  RequireOk(selector.Resolve(problem, candidate, &plan));
  CHECK(plan.payload().size() == 3);
  CHECK(plan.parameters()[0].value == 3);
  CHECK(plan.steps().empty());
  CheckError(selector.Resolve(Product(100, 200, 301), candidate, &plan), StatusCode::kNothingFits,
             "aligned");
  CHECK(plan.buffers().empty());
  CheckError(selector.Resolve(problem, candidate, nullptr), StatusCode::kInvalidArgument,
             "no plan");
  candidate.handle = 77;
  CheckError(selector.Resolve(problem, candidate, &plan), StatusCode::kInvalidArgument,
             "not selected");
}

TEST_CASE("Launches are priced unless the caller turns that off") {
  const Registry registry = RegistryOf(ConvWriter());
  const Problem problem = Parsed("conv --dir=FWD_I mb2ic8ih10oc40kh1");
  SelectorOptions options{.device = {.launch_ns = 50000}};
  CHECK(Best(Value(Selector::Create(registry, options)), problem).kernel.ends_with("_k1_v4"));
  options.price_launches = false;
  CHECK(Best(Value(Selector::Create(registry, options)), problem).kernel.ends_with("_k4_v4"));
}

TEST_CASE("No plan breaks its reqs, a device's limits or the query's") {
  const Registry registry = RegistryOf(ConvWriter());
  internal::Random random(12);
  Plan plan;
  size_t plans = 0;
  for (int round = 0; round < 100; ++round) {
    const DeviceInfo device{
        .max_threads = random.OneOf<uint64_t>({32, 64, 256, 1024}),
        .max_local_bytes = random.OneOf<uint64_t>({4096, 16384, 32768}),
        .max_buffer_bytes = static_cast<uint64_t>(random.LogUniform(1 << 12, 1 << 26))};
    const Selector selector = Value(Selector::Create(registry, {.device = device}));
    for (int i = 0; i < 30; ++i) {
      const auto layout = [&] {
        return random.OneOf({Layout(), Layout::Plain(), Layout::ChannelsLast()});
      };
      const Problem problem = RandomConv(
          random, {.src_layout = layout(), .wei_layout = layout(), .dst_layout = layout()});
      Query query{.constant_weights = random.Chance(0.5)};
      if (random.Chance(0.5)) query.max_workspace_bytes = random.LogUniform(1, 1 << 26);
      int64_t channels = 0;
      for (const Dimension& size : problem.Dimensions())
        channels += size.name == "ic" ? size.size : 0;
      Candidate candidates[16];
      const Selection selection = selector.Select(problem, candidates, query);
      for (const Candidate& candidate : std::span(candidates).first(selection.count)) {
        INFO(problem.ToString() << " on " << candidate.kernel);
        RequireOk(selector.Resolve(problem, candidate, &plan));
        REQUIRE(plan.workspace_bytes() == candidate.workspace_bytes);
        REQUIRE(plan.workspace_bytes() <= query.max_workspace_bytes);
        REQUIRE(KeepsToLimits(plan, device, channels));
        ++plans;
      }
    }
  }
  CHECK(plans > 2000);
}

}  // namespace
}  // namespace planreg::testing
