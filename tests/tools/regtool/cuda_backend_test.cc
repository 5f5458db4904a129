// regtool through CUDA, on the stand-in driver, which runs OpenCL C programs for real.
#include <nlohmann/json.hpp>

#include "tests/support/process.h"

namespace planreg::regtool {
namespace {

testing::Finished ThroughCuda(std::vector<std::string> words) {
  words.insert(words.begin(), {"env", "LD_LIBRARY_PATH=" + testing::ProgramPath("../stand_in"),
                               testing::ProgramPath("regtool")});
  words.insert(words.end(), {"--backend", "cuda", "--json"});
  return testing::Process(words).Wait();
}

nlohmann::json JsonThroughCuda(const std::vector<std::string>& words) {
  const testing::Finished finished = ThroughCuda(words);
  INFO(finished.err);
  REQUIRE(finished.status == 0);
  return nlohmann::json::parse(finished.out);
}

TEST_CASE("A registry is built, run and evaluated through CUDA", "[cuda]") {
  const testing::TempFolder folder;
  const std::string registry = folder / "r";
  const std::string problem = "matmul 24x40:40x16";
  CHECK_THAT(ThroughCuda({"devices"}).out, ContainsSubstring("Stand-in Hopper"));
  const auto built = JsonThroughCuda(
      {"build", "-o", registry, problem, "--kernel", "matmul_plain", "--budget", "0s"});
  CHECK(built["device"] == "Stand-in Turing");
  CHECK(built["samples_measured"] > 0);
  CHECK(built["rejected"] == 0);

  const auto run = JsonThroughCuda({"run", registry, problem, "--check", "--steps"});
  CHECK(run["kernel"] == "matmul_plain");
  CHECK(run["correct"] == true);
  CHECK(run["time_ns"] > 100);
  CHECK(JsonThroughCuda({"eval", registry, problem})["picks"][0]["kernel"] == "matmul_plain");
}

TEST_CASE("A backend refuses what it cannot run, and names the one that can", "[cuda]") {
  const testing::TempFolder folder;
  const testing::Finished built = testing::Regtool(
      {"build", "-o", folder / "r", "--family", PLANREG_SOURCE_DIR "/tools/examples/rms_norm"});
  CHECK(built.status == 2);
  CHECK_THAT(built.err, ContainsSubstring("needs --backend cuda"));
  CHECK(std::filesystem::is_empty(folder.path()));

  const testing::Finished run =
      testing::Regtool({"run", PLANREG_SOURCE_DIR "/tools/registries/hopper.planreg",
                        "matmul 8x8:8x8", "--backend", "onednn"});
  CHECK(run.status == 2);
  CHECK_THAT(run.err, ContainsSubstring("only build takes --backend onednn"));
}

}  // namespace
}  // namespace planreg::regtool
