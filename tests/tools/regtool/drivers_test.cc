// Builds under other_driver.cc, which makes PoCL behave as other vendors' drivers may.
#include <nlohmann/json.hpp>

#include "tests/support/process.h"

namespace planreg::regtool {
namespace {

testing::Finished UnderOtherDriver(const std::string& setting, std::vector<std::string> words) {
  words.insert(words.begin(), {"env", "LD_PRELOAD=" + testing::ProgramPath("other_driver.so"),
                               setting, testing::ProgramPath("regtool")});
  words.insert(words.end(), {"--device", "cpu", "--json"});
  return testing::Process(words).Wait();
}

TEST_CASE("Fallbacks keep to the work-groups that the driver allows them", "[drivers]") {
  const testing::TempFolder folder;
  const std::string problem = "matmul 3x5:5x7";
  const std::string limit = "OTHER_KERNEL_THREADS=128";
  const std::vector<std::string> build = {
      "build", "-o", folder / "r", "--op", "matmul", "--kernel", "matmul_plain", "--budget", "0s"};
  const testing::Finished first = UnderOtherDriver(limit, build);
  INFO(first.err);
  REQUIRE(first.status == 0);
  CHECK_THAT(first.err, ContainsSubstring("only 128 threads"));
  CHECK(nlohmann::json::parse(first.out)["rejected"] == 0);
  CHECK(nlohmann::json::parse(UnderOtherDriver(limit, build).out)["samples_measured"] == 0);

  const std::vector<std::string> run = {"run", folder / "r", problem, "--check"};
  CHECK(nlohmann::json::parse(UnderOtherDriver(limit, run).out)["correct"] == true);
  const testing::Finished tighter = UnderOtherDriver("OTHER_KERNEL_THREADS=64", run);
  CHECK(tighter.status == 1);
  CHECK_THAT(tighter.out,
             ContainsSubstring("needs 128 threads in a work-group, and the driver allows it 64"));
}

TEST_CASE("A device is calibrated within each kernel's own limit", "[drivers]") {
  const testing::TempFolder folder;
  const testing::Finished built = UnderOtherDriver(
      "OTHER_KERNEL_THREADS=128",
      {"build", "-o", folder / "r", "--op", "bnorm", "--kernel", "bnorm_plain", "--budget", "0s"});
  INFO(built.err);
  REQUIRE(built.status == 0);
  CHECK_THAT(testing::RegtoolOutput({"dump", folder / "r", "--json"}),
             ContainsSubstring("unit_read_gbps"));
}

TEST_CASE("A time that the driver does not give is measured again, and never made up",
          "[drivers]") {
  const testing::TempFolder folder;
  const std::string family = PLANREG_SOURCE_DIR "/tools/examples/softmax";
  const std::vector<std::string> build = {"build", "-o",       folder / "r", "--family",
                                          family,  "--budget", "0s",         "--fresh"};
  for (const char* setting : {"OTHER_FLAKY_CLOCK=2", "OTHER_TIMELESS_EVENTS=3"}) {
    const testing::Finished built = UnderOtherDriver(setting, build);
    INFO(setting << ": " << built.err);
    REQUIRE(built.status == 0);
    const auto dump =
        nlohmann::json::parse(testing::RegtoolOutput({"dump", folder / "r", "--json"}));
    const auto& samples = dump["samples"][0]["samples"];
    CHECK(samples.size() == 12);
    for (const auto& sample : samples) CHECK(sample["time_ns"] > 100);
  }
  const testing::Finished refused = UnderOtherDriver("OTHER_FLAKY_CLOCK=1", build);
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring("CL_PROFILING_INFO_NOT_AVAILABLE"));
}

}  // namespace
}  // namespace planreg::regtool
