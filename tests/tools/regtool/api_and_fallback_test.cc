// Kernels that only some callers can launch, and problems that only a fallback is left for.
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

// `clustered` is the fastest and needs CUDA. `tiled` has variants for each parity of n, and two
// of its three kernels are for odd ones. Both stop at 4,096 rows, and `plain` is the fallback.
struct ThreeFamilies : RegistryFolder {
  std::string registry = Write("r", 1);

  std::string Write(const std::string& name, double clustered_ns_per_row) const {
    Writer writer;
    RequireOk(writer.AddDevice({.name = "card", .vendor = "NVIDIA", .compute_capability = 90}));
    const auto add = [&](FamilySpec spec, const std::vector<int64_t>& variants, double ns_per_row) {
      spec.operation = "matmul";
      spec.parameters = {"variant"};
      spec.label = "v{variant}";
      spec.sources = {{"k.cl", "// It is never compiled."}};
      spec.steps = {{.kernel = "k", .sources = {"k.cl"}, .global = {"m"}, .local = {"1"}}};
      RequireOk(writer.AddFamily(spec).status());
      for (const int64_t variant : variants) {
        for (const int rows : {8, 16, 32, 64}) {
          const Problem problem = Value(Problem::Matmul({rows, 64 + variant % 2, 64}, {}));
          const std::string kernel =
              Value(writer.AddDescriptor("card", problem, spec.name, {&variant, 1}));
          RequireOk(writer.AddTiming("card", kernel, problem,
                                     {.time_ns = 100 * ns_per_row * rows, .is_exact = true}));
        }
      }
    };
    add({.name = "plain", .is_fallback = true}, {0}, 100);
    add({.name = "tiled", .reqs = {"n % 2 == variant % 2", "m < 4096"}}, {0, 1, 3}, 2);
    add({.name = "clustered", .reqs = {"m < 4096"}, .api = Api::kCuda}, {0}, clustered_ns_per_row);
    writer.Fit({.with_residual = false});
    RequireOk(writer.Publish(folder / name));
    return folder / name;
  }

  std::string Page(Words more) const {
    more.insert(more.begin(), {"report", registry, "-o", folder / "page.html"});
    RegtoolOutput(more);
    return ReadFile(folder / "page.html");
  }
};

TEST_CASE_METHOD(ThreeFamilies, "query, report and diff pick for the API that is named", "[api]") {
  const std::string problem = RowsProblem(8);
  CHECK(First(registry, problem)["kernel"] == "tiled_v0");
  CHECK(First(registry, problem, {"--api", "cuda"})["kernel"] == "clustered_v0");
  CheckExits(0, {"query", registry, problem}, "--api cuda also ranks");
  CHECK(Regtool({"query", registry, problem, "--api", "opencl"}).err.empty());
  CheckExits(2, {"query", registry, problem, "--api", "hip"}, "opencl or cuda, not 'hip'");
  CheckSays(RegtoolOutput({"dump", registry}), "CUDA");

  // An OpenCL caller's picks are not blamed for losing to a kernel that it cannot launch.
  const std::string page = Page({problem});
  CHECK_THAT(page, !ContainsSubstring("clustered"));
  CheckSays(page, "<b>100.0%</b><span>Share of the best speed");
  CheckSays(Page({problem, "--api", "cuda"}), "clustered_v0");

  const std::string slower = Write("slower", 1.5);
  CheckExits(0, {"diff", registry, slower, problem, "--max-loss", "1%"}, "+0.00%");
  CheckExits(1, {"diff", registry, slower, problem, "--max-loss", "1%", "--api", "cuda"},
             "+50.00%");
}

TEST_CASE_METHOD(ThreeFamilies, "A kernel for CUDA can be pinned, locked and verified", "[api]") {
  const std::string problem = RowsProblem(8), lock = folder / "lock";
  RegtoolOutput({"pin", registry, problem, "--write-lock", lock, "--api", "cuda"});
  CheckSays(ReadFile(lock), "clustered_v0");
  CheckExits(0, {"verify", registry, "--lock", lock, "--api", "cuda"}, ": ok");
  CheckExits(1, {"verify", registry, "--lock", lock}, "for callers that launch through CUDA");

  RegtoolOutput({"pin", registry, "--lock", lock});
  RegtoolOutput({"pin", registry, RowsProblem(16), "--kernel", "clustered_v0"});
  CheckExits(0, {"verify", registry}, "2 pins");
  CHECK(First(registry, problem, {"--api", "cuda"})["source"] == "pinned");
  CHECK(First(registry, problem)["kernel"] == "tiled_v0");
}

TEST_CASE_METHOD(ThreeFamilies, "A sizeable problem that gets a fallback is told why",
                 "[fallback]") {
  const std::string large = "matmul 4096x512:512x512";
  const std::string cause =
      "tiled needs m < 4096 (m is 4096); clustered needs m < 4096 (m is 4096)";
  CHECK(JsonOutputOf({"query", registry, large})["fallback_cause"] == cause);
  CheckExits(0, {"query", registry, large}, "it gets the slow fallback plain_v0: " + cause);
  CheckExits(0, {"query", registry, "--workload", folder.Write("w", large + "_n\"a*3\"")},
             "in slow fallbacks: 100.0% of the total, for 3 calls of 1 problem");
  const std::string page = Page({large});
  CheckSays(page, "<span>In slow fallbacks");
  CheckSays(page, "tiled needs m &lt; 4096 (m is 4096)");

  const std::string fitting = "matmul 4000x512:512x512";
  CHECK(JsonOutputOf({"query", registry, fitting, "--ban", "tiled"})["fallback_cause"] ==
        "tiled is banned; clustered is for callers that launch through CUDA");
  for (const Words& quiet :
       {Words{"query", registry, "matmul 4096x8:8x8"}, Words{"query", registry, fitting},
        Words{"query", registry, large, "--kernel", "plain_v0"}})
    CHECK_FALSE(JsonOutputOf(quiet).contains("fallback_cause"));
}

}  // namespace
}  // namespace planreg::testing
