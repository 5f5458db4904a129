#include "importer/readers/onednn_plans/plan_registry.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "planreg/selector.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

using importer::XeGeneration;

std::string ModelRecord(int kind, std::initializer_list<float> coefficients) {
  std::string hex = fmt::format("{:02X}", kind);
  for (const float coefficient : coefficients) {
    hex += fmt::format("{:08X}", __builtin_bswap32(std::bit_cast<uint32_t>(coefficient)));
  }
  return hex;
}

// A line with made-up coefficients.
std::string PlanLineOf(std::string_view keys, float t0 = 100) {
  return fmt::format("{} model={}{}\n", keys, ModelRecord(1, {t0, 0.5, 1, 2, 1}),
                     ModelRecord(2, {1000, 0.25}));
}

std::string ForwardLine(std::string_view keys, float t0 = 100) {
  return PlanLineOf(
      fmt::format("hw=xehpc prop=fwd src=axb wei=axcb dst=axb fma=mad simd=16 regs=128 {}", keys),
      t0);
}

std::string SmallPlanRegistry() {
  return "# Made up for this test.\n" + ForwardLine("iter=ic8oc32ow8 tg=ow2 ext=out_b2,stream_k") +
         "\n" +
         PlanLineOf(
             "hw=xehpc prop=bwd_w src=axb:bf16 wei=axcb:bf16 dst=axb:bf16 fma=dpas simd=16 "
             "regs=256 iter=ic8oc16ow16 prefetch=x3.b ext=bias,stream_k") +
         ForwardLine("iter=ic16oc16ow16 2d=1") + "# The end.\n";
}

class ImportedPlans {
 public:
  explicit ImportedPlans(const std::string& text, XeGeneration generation = XeGeneration::kXeHpc) {
    Writer writer;
    RequireOk(writer.AddDevice({.name = "Xe", .compute_units = 512}));
    Value(ImportPlanRegistry(folder_.Write("plans.txt", text), "Xe", generation, &writer));
    RequireOk(writer.Publish(folder_ / "plans.reg"));
    selector_ = Value(Selector::Create(Value(Registry::Open(folder_ / "plans.reg"))));
  }

  std::vector<Candidate> Rank(std::string_view problem) const {
    std::vector<Candidate> list(256);
    const Problem parsed = Value(Problem::Parse(fmt::format("conv --dir=FWD_I {}", problem)));
    list.resize(selector_->Select(parsed, list).count);
    return list;
  }
  size_t Count(std::string_view problem) const { return Rank(problem).size(); }

  double TimeOf(std::string_view kernel, std::string_view problem) const {
    for (const Candidate& candidate : Rank(problem)) {
      if (candidate.kernel == kernel) return candidate.time_ns;
    }
    return NAN;
  }

 private:
  TempFolder folder_;
  std::optional<Selector> selector_;
};

void CheckTimeNear(double time_ns, double expected_ns, double tolerance = 1e-6) {
  CAPTURE(time_ns, expected_ns);
  CHECK(std::abs(time_ns / expected_ns - 1) < tolerance);
}

TEST_CASE("oneDNN's shipped registry gives oneDNN's picks and comes back unchanged", "[shared]") {
  const auto path = SharedData("onednn_plan_registry.txt");
  if (!path) return;
  const struct {
    std::string_view options, shape;
    size_t candidates;
    int winner;
    bool is_stream_k;
    double time_ns;
  } picks[] = {{"--dt=f32", "mb32ic64ih56oc64oh56kh3ph1", 22, 25, false, 307667},
               {"--dir=BWD_D --dt=bf16", "mb32ic64ih56oc64oh56kh3ph1", 12, 42, false, 50388},
               {"--dir=BWD_W --dt=bf16", "mb32ic64ih56oc64oh56kh3ph1", 26, 64, true, 95351},
               {"--dt=bf16", "mb128ic256ih56oc64oh56kh1ph0", 26, 19, false, 68424},
               {"--dt=s8", "mb32ic3ih224oc64oh112kh7sh2ph3", 10, 108, false, 91731},
               {"--dt=f32", "g32mb16ic32ih112oc32oh112kh3ph1", 8, 95, false, 124408}};
  const ImportedPlans plans(ReadFile(*path));
  for (const auto& pick : picks) {
    CAPTURE(pick.options, pick.shape);
    const auto list =
        plans.Rank(fmt::format("{} --stag=axb --dtag=axb {}", pick.options, pick.shape));
    REQUIRE(list.size() == pick.candidates);
    CHECK(list[0].kernel.starts_with(fmt::format("onednn_{:03}_", pick.winner)));
    CHECK(list[0].kernel.ends_with("_stream_k") == pick.is_stream_k);
    CheckTimeNear(list[0].time_ns, pick.time_ns, 1e-3);
  }
  const TempFolder folder;
  RegtoolOutput({"import-onednn", "-o", folder / "r", "--eus", "512", *path});
  CHECK(RegtoolOutput({"dump", folder / "r", "--onednn"}) == ReadFile(*path));
}

TEST_CASE("An imported entry is priced by oneDNN's three formulas") {
  const ImportedPlans plans(SmallPlanRegistry());
  const std::string entry = "onednn_001_ic8oc32ow8_ow2";
  const std::string twin = entry + "_stream_k";
  // kl = 3 * 3 * 3, tiles = 64 * 30 * 2 * 2, and a wave is 64 * 32 of them: 3.75 waves.
  const std::string shape = "mb64ic20ih30oc40kh3ph1";
  const double parallel = 100 * 27 * (1 + 1 / (0.5 * 27)) * (4 + 0.75 * (1 - 1 / (2.0 * 4)));
  const double stream_k = 1000 + 0.25 * 7680 * 27;
  const double outputs = 64 * 40 * 30 * 30;
  const auto copy = [](double bytes) { return 30000 + 0.01 * bytes; };

  CheckTimeNear(plans.TimeOf(entry, shape), parallel);
  CheckTimeNear(plans.TimeOf(entry, "--stag=abx --wtag=abx --dtag=axb " + shape), parallel);
  CheckTimeNear(plans.TimeOf(entry, "--dt=f32:f32:f16 " + shape), parallel);
  CheckTimeNear(plans.TimeOf(entry, "--dtag=abx " + shape), parallel + copy(8 * outputs));
  CheckTimeNear(plans.TimeOf(entry, "--dtag=aBx16b " + shape),
                parallel + copy(4 * outputs + 4 * outputs * 48 / 40));
  CheckTimeNear(plans.TimeOf(twin, shape), stream_k + copy(4 * outputs));
  CheckTimeNear(plans.TimeOf(twin, "--dt=f32:f32:f16 " + shape), stream_k + copy(10 * outputs));
  CHECK(plans.Rank(shape)[0].source == Source::kModelled);
}

TEST_CASE("An imported entry and its twin fit where oneDNN says they do") {
  const ImportedPlans plans(ForwardLine("iter=ic8oc32ow8 spec=kd1:oc@8:default ext=stream_k"));
  CHECK(plans.Count("mb2ic8ih8oc8kh3") == 2);
  CHECK(plans.Count("--dir=FWD_D mb2ic8ih8oc8kh3") == 2);
  CHECK(plans.Count("--dir=FWD_B mb2ic8ih8oc8kh3") == 1);
  CHECK(plans.Count("--attr-post-ops=relu mb2ic8ih8oc8kh3") == 1);
  CHECK(plans.Count("--attr-deterministic=true mb2ic8ih8oc8kh3") == 1);
  CHECK(plans.Count("--dt=f32:f32:f16 mb2ic8ih8oc8kh3") == 0);
  CHECK(plans.Count("g2mb2ic8ih8oc8kh3") == 0);
  CHECK(plans.Count("mb2ic8id8oc8kd3") == 0);
  CHECK(plans.Count("mb1024ic1024ih32oc8kh3") == 0);

  const ImportedPlans depthwise(ForwardLine("dw=1 iter=g32ow8") + ForwardLine("iter=ic8oc8"));
  CHECK(depthwise.Rank("g8mb2ic8ih8oc8kh3").at(0).kernel == "onednn_001_g32ow8");
  CHECK(depthwise.Count("g8mb2ic8ih8oc8kh3") == 1);
  CHECK(depthwise.Rank("g8mb2ic8ih8oc16kh3").at(0).kernel == "onednn_002_ic8oc8");

  const ImportedPlans backward(
      PlanLineOf("hw=xehpc prop=bwd_d src=axb wei=axbc dst=axb fma=mad simd=16 regs=128 iter=iw8") +
      PlanLineOf("hw=xehpc prop=bwd_w src=axb wei=axcb dst=axb fma=mad simd=16 regs=128 iter=ow8"));
  CHECK(backward.Count("--dir=BWD_D mb2ic8ih8oc8kh3") == 1);
  CHECK(backward.Count("--dir=BWD_D mb2ic8ih8oc8kh3sh2") == 0);
  CHECK(backward.Count("--dir=BWD_W mb2ic8ih8oc8kh3") == 1);
  CHECK(backward.Count("--dir=BWD_WB mb2ic8ih8oc8kh3") == 0);
}

TEST_CASE("2D block access limits an entry's widths, heights and base addresses") {
  const ImportedPlans plans(ForwardLine("iter=ic16oc16ow16 2d=1"));
  CHECK(plans.Count("mb2ic16ih8oc16kh3ph1") == 1);
  CHECK(plans.Count("mb2ic12ih8oc16kh3ph1") == 0);
  CHECK(plans.Count("mb2ic18ih8oc16kh3ph1") == 0);
  CHECK(plans.Count("mb2ic16ih8oc16kh1sh2") == 1);
  CHECK(plans.Count("mb2ic16ih9oc16kh1sh2") == 0);
  CHECK(plans.Count("mb2ic16ih8oc16kh3sh2ph1") == 0);
  // With g fixed to 1 the base moves by rows; otherwise, and in 3D, by a group's channels.
  CHECK(plans.Count("mb2ic20ih8oc16kh3ph1") == 1);
  CHECK(plans.Count("mb2ic20ih7oc16kh3ph1") == 0);
  CHECK(plans.Count("g2mb2ic40ih8oc32kh3ph1") == 0);
  CHECK(plans.Count("mb2ic20id8oc16kd3pd1") == 0);
}

TEST_CASE("The earlier of equal entries wins, and later hardware takes XeHPC entries") {
  const ImportedPlans equal(ForwardLine("iter=ow16") + ForwardLine("iter=oc8") +
                            ForwardLine("iter=ic8"));
  CHECK(equal.Rank("mb2ic1iw1oc1kw1").at(0).kernel == "onednn_001_ow16");

  std::string text = ForwardLine("iter=ow8", 1) + ForwardLine("iter=ow8");
  text.replace(text.find("xehpc"), 5, "xe2");
  CHECK(ImportedPlans(text).Count("mb2ic8ih8oc8kh3") == 1);
  CHECK(ImportedPlans(text, XeGeneration::kXe2).Count("mb2ic8ih8oc8kh3") == 2);
  CHECK(ImportedPlans(text, XeGeneration::kXe3).Count("mb2ic8ih8oc8kh3") == 1);
}

TEST_CASE("A bad entry is refused with its line and cause") {
  const std::string good = ForwardLine("iter=ow8");
  const std::string keys = good.substr(0, good.find(" model="));
  const std::pair<std::string, std::string_view> cases[] = {
      {ForwardLine("tiles=ow8"), "unknown key 'tiles'"},
      {ForwardLine("simd=32"), "simd is given twice"},
      {ForwardLine("iter=iw8"), "iter: 'iw' is not one of"},
      {ForwardLine("iter=ow0"), "iter: ow: '0' is not a whole number"},
      {ForwardLine("ext=fast"), "ext: 'fast' is not one of"},
      {good.substr(good.find("prop")), "hw is missing"},
      {good.substr(0, good.size() - 4), "model: it is cut short"},
      {keys + " model=", "model has no value"},
      {keys + " model=0G", "not hexadecimal"},
      {keys + " model=" + ModelRecord(2, {1, 1}), "no data-parallel record"},
      {keys + " ext=stream_k model=" + ModelRecord(1, {1, 1, 1, 1, 1}), "no Stream-K record"},
      {keys + " model=" + ModelRecord(1, {NAN, 1, 1, 1, 1}), "a coefficient is nan"}};
  const TempFolder folder;
  for (const auto& [line, cause] : cases) {
    Writer writer;
    RequireOk(writer.AddDevice({.name = "Xe"}));
    const Status status =
        ImportPlanRegistry(folder.Write("p.txt", good + line), "Xe", XeGeneration::kXeHpc, &writer)
            .status();
    CheckError(status, StatusCode::kInvalidArgument, "p.txt:2: ");
    CheckError(status, StatusCode::kInvalidArgument, cause);
  }
  const auto spelled = Value(importer::ParsePlanEntry(
      "--hw xe2 --prop=bwd_w src axb wei=axcb dst=axb fma=mad simd=16 regs=128 stream-k=1 model=" +
      ModelRecord(2, {1, 1})));
  CHECK(spelled.is_stream_k);
}

TEST_CASE("Imported entries survive refit, merge and restore, and cannot be run") {
  const TempFolder folder;
  const std::string text = folder.Write("plans.txt", SmallPlanRegistry());
  const std::string registry = folder / "a.reg";
  const std::string problem = "conv --dir=FWD_I mb64ic32ih30oc32kh3ph1";
  RegtoolOutput({"import-onednn", "-o", registry, "--eus", "512", text});
  const std::string bytes = ReadFile(registry);
  const std::string picks = RegtoolOutput({"query", registry, problem, "--top", "9", "--json"});
  CHECK(RegtoolOutput({"dump", registry, "--onednn"}) == SmallPlanRegistry());

  RegtoolOutput({"restore", "-o", folder / "b.reg",
                 folder.Write("dump.json", RegtoolOutput({"dump", registry, "--json"}))});
  CHECK(ReadFile(folder / "b.reg") == bytes);
  RegtoolOutput({"refit", folder / "b.reg", "--prune"});
  RegtoolOutput({"import-onednn", "-o", folder / "c.reg", "--eus", "448", text});
  RegtoolOutput({"merge", "-o", folder / "d.reg", registry, folder / "b.reg", folder / "c.reg"});
  for (const std::string& path : {folder / "b.reg", folder / "d.reg"}) {
    RegtoolOutput({"verify", path});
    CHECK(RegtoolOutput({"query", path, problem, "--top", "9", "--json", "--device", "512"}) ==
          picks);
    CHECK(RegtoolOutput({"dump", path, "--onednn", "--device", "512"}) == SmallPlanRegistry());
  }
  CHECK(Regtool({"dump", folder / "d.reg", "--onednn"}).status == 2);

  const Finished run = Regtool({"run", registry, problem});
  CHECK(run.status == 2);
  CHECK(run.err.find("cannot launch") != std::string::npos);

  RegtoolOutput({"import-onednn", "-o", registry, "--eus", "512", text});
  const Finished other = Regtool({"import-onednn", "-o", registry, "--eus", "512",
                                  folder.Write("other.txt", ForwardLine("iter=ow8"))});
  CHECK(other.status == 2);
  CHECK(other.err.find("--fresh") != std::string::npos);
  CHECK(ReadFile(registry) == bytes);
}

}  // namespace
}  // namespace planreg::testing
