// What a manifest states about its data: a tolerance, ranges of inputs, and lists of sizes.
#include <cstring>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/device.h"
#include "tests/support/process.h"

namespace planreg::regtool {
namespace {

constexpr const char* kStatedFamilies = PLANREG_SOURCE_DIR "/tests/tools/regtool/stated/";

// The states of its kernels after a build, by name.
std::map<std::string, std::string> BuildStated(const std::string& family,
                                               const std::string& registry,
                                               const std::string& problem) {
  testing::RegtoolOutput(
      {"build", "-o", registry, "--family", family, "--device", testing::TestDevice(), problem});
  const auto answer = nlohmann::json::parse(
      testing::RegtoolOutput({"query", registry, problem, "--explain", "--json"}));
  std::map<std::string, std::string> states;
  for (const auto& kernel : answer.at("explanation").at("kernels"))
    states[kernel.at("kernel")] = kernel.at("state");
  return states;
}

TEST_CASE("A stated tolerance admits a kernel that rounds once more, and only as far as it says") {
  const testing::TempFolder folder;
  const std::string family = folder / "rms";
  const std::string registry = folder / "rms.planreg";
  const std::string problem = "rmsnorm_half --dt=f16 rows=8 cols=64";
  std::filesystem::copy(std::string(kStatedFamilies) + "rms_f16", family);
  const std::string manifest = testing::ReadFile(family + "/family.toml");

  std::string strict = manifest;
  folder.Write("rms/family.toml", strict.replace(strict.find("2e-3"), 4, "1e-5"));
  CHECK(BuildStated(family, registry, problem).at("rms16_early1") == "rejected");
  folder.Write("rms/family.toml", manifest);
  CHECK(BuildStated(family, registry, problem).at("rms16_early1") != "rejected");

  std::set<std::string> widths;
  const auto document = nlohmann::json::parse(testing::RegtoolOutput({"dump", registry, "--json"}));
  std::istringstream lines(document.at("samples").at(0).at("problems").get<std::string>());
  for (std::string text; std::getline(lines, text);) {
    widths.insert(text.substr(text.find("cols"), text.find("rows") - text.find("cols")));
  }
  CHECK(widths == std::set<std::string>{"cols64", "cols1024"});
  CHECK(document.at("format_version") == 2);
}

TEST_CASE("A stated range gives a lookup valid indices") {
  const testing::TempFolder folder;
  const std::string registry = folder / "embed.planreg";
  const std::string problem = "embed tokens=200 vocab=100 cols=16";
  CHECK(BuildStated(std::string(kStatedFamilies) + "gather", registry, problem)
            .at("gather_threads16") != "rejected");
  const auto run = nlohmann::json::parse(testing::RegtoolOutput(
      {"run", registry, problem, "--kernel", "gather_threads16", "--check", "--save",
       folder / "saved", "--device", testing::TestDevice(), "--json"}));
  CHECK(run.at("correct") == true);

  const std::string file = testing::ReadFile(folder / "saved/0/ids.npy");
  std::vector<float> ids(200);
  std::memcpy(ids.data(), file.data() + file.size() - sizeof(float) * ids.size(),
              sizeof(float) * ids.size());
  const std::set<float> distinct(ids.begin(), ids.end());
  CHECK(*distinct.begin() == 0);
  CHECK(*distinct.rbegin() == 99);
  CHECK(distinct.size() > 70);
}

}  // namespace
}  // namespace planreg::regtool
