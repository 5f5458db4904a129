// regtool on a real device: PoCL, unless PLANREG_TEST_DEVICE says otherwise.
#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/device.h"
#include "tests/support/process.h"

namespace planreg::regtool {
namespace {

using nlohmann::json;
using testing::Finished;
using testing::Regtool;
using testing::RegtoolOutput;
using Words = std::vector<std::string>;

const std::string kPlantedFamily = PLANREG_SOURCE_DIR "/tests/tools/regtool/planted";

Words OnTheDevice(Words words) {
  words.insert(words.end(), {"--device", testing::TestDevice(), "--json"});
  return words;
}

std::vector<json> JsonLinesOf(const std::string& text) {
  std::vector<json> objects;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) objects.push_back(json::parse(line));
  return objects;
}

std::vector<float> ReadNpyValues(const std::string& path) {
  const std::string file = testing::ReadFile(path);
  const size_t start = file.find('\n', 10) + 1;
  std::vector<float> values((file.size() - start) / sizeof(float));
  std::memcpy(values.data(), file.data() + start, values.size() * sizeof(float));
  return values;
}

void CheckRefusal(const Words& words, const std::string& cause) {
  const Finished finished = Regtool(words);
  INFO(finished.err);
  CHECK(finished.status == 2);
  CHECK(finished.out.empty());
  CHECK(finished.err.find(cause) != std::string::npos);
}

// A pointwise convolution of 2 images of 5 pixels, from 12 channels to 8.
void CheckSavedProduct(const std::string& folder) {
  const auto src = ReadNpyValues(folder + "/src.npy");
  const auto wei = ReadNpyValues(folder + "/wei.npy");
  const auto dst = ReadNpyValues(folder + "/dst.npy");
  REQUIRE(dst.size() == 2 * 8 * 5);
  for (size_t at = 0; at < dst.size(); ++at) {
    double sum = 0;
    for (size_t c = 0; c < 12; ++c)
      sum += src[(at / 40 * 12 + c) * 5 + at % 5] * wei[at / 5 % 8 * 12 + c];
    CHECK(std::abs(dst[at] - sum) < 1e-4);
  }
}

TEST_CASE("A short build gives a registry that answers, runs and can be evaluated") {
  const testing::TempFolder folder;
  const std::string registry = folder / "small.planreg";
  const std::string layers =
      folder.Write("layers.txt", "--dir=FWD_I\nmb1ic16ih14oc32kh3ph1\nmb1ic32ih14oc16kh1\n");
  const Words build = OnTheDevice({"build", "-o", registry, "--workload", layers, "--kernel",
                                   "conv_fwd_tiled:tile_m=64,tile_n=64,vector_a=4,window_axes=3",
                                   "--explore", "0"});
  Words dry_run = build;
  dry_run.emplace_back("--dry-run");
  CHECK(json::parse(RegtoolOutput(dry_run))["samples_to_measure"] > 50);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);

  const json first = json::parse(RegtoolOutput(build));
  CHECK(first["exact_problems"] == 2);
  CHECK(first["samples_reused"] == 0);
  const json second = json::parse(RegtoolOutput(build));
  CHECK(second["samples_measured"] == 0);
  CHECK(second["samples_reused"] == first["samples_measured"]);

  for (const json& answer :
       JsonLinesOf(RegtoolOutput({"query", registry, "--workload", layers, "--json"})))
    CHECK(answer["candidates"][0]["source"] == "measured");

  const std::string unseen = "conv --dir=FWD_I --stag=abx --dtag=abx mb2ic12iw5oc8kw1";
  const json ranked = json::parse(
      RegtoolOutput({"query", registry, unseen, "--top", "9", "--steps", "--explain", "--json"}));
  REQUIRE(ranked["candidates"].size() == 2);
  for (const json& candidate : ranked["candidates"]) {
    // The tiled kernel computes channels last, between two reorders.
    const bool is_plain = candidate["kernel"] == "conv_fwd_plain";
    CHECK(candidate["plan"]["steps"].size() == (is_plain ? 1 : 3));
    const json run = json::parse(
        RegtoolOutput(OnTheDevice({"run", registry, unseen, "--kernel", candidate["kernel"],
                                   "--check", "--save", folder / "saved"})));
    CHECK(run["kernel"] == candidate["kernel"]);
    CHECK(run["correct"] == true);
    CHECK(run["time_ns"] > 0);
    CheckSavedProduct(folder / "saved/0");
  }
  const json lean = json::parse(
      RegtoolOutput({"query", registry, unseen, "--top", "9", "--max-workspace", "0", "--json"}));
  REQUIRE(lean["candidates"].size() == 1);
  const json banned = json::parse(RegtoolOutput(
      {"query", registry, unseen, "--top", "9", "--ban", "conv_fwd_plain:mb=2..", "--json"}));
  REQUIRE(banned["candidates"].size() == 1);
  CHECK(banned["candidates"][0]["kernel"] != lean["candidates"][0]["kernel"]);

  const Finished unfit = Regtool({"query", registry, "conv --dt=f16 mb1ic8ih8oc8kh1", "--json"});
  CHECK(unfit.status == 1);
  CHECK(json::parse(unfit.out)["candidates"].empty());
  CHECK(json::parse(unfit.out)["reason"].get<std::string>().find("16-bit") != std::string::npos);

  const std::string times = folder / "times.csv";
  const json timed = json::parse(RegtoolOutput(OnTheDevice(
      {"eval", registry, "conv --dir=FWD_I mb2ic32ih9oc48kh3", "--save-timings", times})));
  CHECK(timed["problems"] == 1);
  CHECK(timed["seen"] == 0);
  CHECK(testing::ReadFile(times).find("conv_fwd_plain") != std::string::npos);
  const json replayed =
      json::parse(RegtoolOutput({"eval", registry, "--timings", times, "--json"}));
  CHECK(replayed["problems"] == 1);
  CHECK(replayed["picks"][0]["kernel"] == timed["picks"][0]["kernel"]);
}

TEST_CASE("The manual's family builds, and its kernels are correct") {
  const testing::TempFolder folder;
  const std::string page = testing::ReadFile(PLANREG_SOURCE_DIR "/docs/reference/families.md");
  const auto first_block = [&](const std::string& fence) {
    const size_t start = page.find(fence) + fence.size();
    return page.substr(start, page.find("```", start) - start);
  };
  folder.Write("rows/family.toml", first_block("```toml\n"));
  folder.Write("rows/matmul_rows.cl", first_block("```c\n"));
  const std::string registry = folder / "my.planreg";
  RegtoolOutput(OnTheDevice({"build", "-o", registry, "--family", folder / "rows", "--kernel",
                             "matmul_rows", "matmul 64x96:96x128"}));
  const std::string kernels =
      RegtoolOutput({"dump", registry, "--family", "matmul_rows", "--show", "kernels"});
  INFO(kernels);
  for (const char* part : {"_t64_c1", "_t128_c1", "_t64_c4", "checked only for f32"})
    CHECK(kernels.find(part) != std::string::npos);
  CHECK(kernels.find("rejected") == std::string::npos);

  json document = json::parse(RegtoolOutput({"dump", registry, "--json"}));
  document["devices"][0]["driver"] = "older";
  RegtoolOutput({"restore", "-o", registry, folder.Write("dump.json", document.dump())});
  const json run =
      json::parse(RegtoolOutput(OnTheDevice({"run", registry, "matmul 50x70:70x36", "--kernel",
                                             "matmul_rows_t64_c4", "--check", "--ban", "absent"})));
  CHECK(run["kernel"] == "matmul_rows_t64_c4");
  CHECK(run["correct"] == true);
  CHECK(run["ignored"] == json::array({"ban"}));
  CHECK(run["staleness"].get<std::string>().find("driver older") != std::string::npos);
}

TEST_CASE("Kernels that are wrong, crash, hang or crawl are recorded and skipped") {
  if (testing::TestDevice() != "cpu") return testing::ReportSkip("a hang could upset a GPU");
  const testing::TempFolder folder;
  const std::string registry = folder / "planted.planreg";
  RegtoolOutput(OnTheDevice({"build", "-o", registry, "--family", kPlantedFamily,
                             "axpy length40001", "--timeout", "12s"}));

  const json samples = json::parse(RegtoolOutput({"dump", registry, "--json"}))["samples"][0];
  std::map<std::string, std::string> causes;
  for (const json& failure : samples["failures"])
    causes[samples["kernels"][failure.value("kernel", 0)]] = failure.value("kind", "CompileError");
  CHECK(causes == std::map<std::string, std::string>{{"planted_f1", "WrongResult"},
                                                     {"planted_f2", "OutOfBounds"},
                                                     {"planted_f3", "Crash"},
                                                     {"planted_f4", "Hang"},
                                                     {"planted_f5", "CutShort"},
                                                     {"planted_f6", "WrongResult"},
                                                     {"planted_f7", "CompileError"}});
  const json answer =
      json::parse(RegtoolOutput({"query", registry, "axpy length40001", "--top", "9", "--json"}));
  REQUIRE(answer["candidates"].size() >= 2);
  for (const int place : {0, 1}) CHECK(!causes.contains(answer["candidates"][place]["kernel"]));
  for (const json& candidate : answer["candidates"]) {
    if (candidate["kernel"] == "planted_f5") CHECK(candidate["source"] != "measured");
  }
}

TEST_CASE(
    "A family of which no kernel works fails the build, and dump has the compiler's message") {
  const testing::TempFolder folder;
  std::filesystem::copy(kPlantedFamily, folder / "family");
  std::string manifest = testing::ReadFile(folder / "family/family.toml");
  const std::string faults = "[0, 1, 2, 3, 4, 5, 6, 7]";
  folder.Write("family/family.toml",
               manifest.replace(manifest.find(faults), faults.size(), "[6, 7]"));
  std::string warnings;
  for (int i = 0; i < 100; ++i) warnings += "#warning \"noise\"\n";
  folder.Write("family/planted.cl", warnings + testing::ReadFile(folder / "family/planted.cl"));
  // The second build takes all from the journal.
  for (int build = 0; build < 2; ++build) {
    const Finished built =
        Regtool(OnTheDevice({"build", "-o", folder / "r", "--family", folder / "family"}));
    CHECK(built.status == 1);
    CHECK_THAT(built.err, ContainsSubstring("no kernel of planted works"));
    const json summary = json::parse(built.out);
    CHECK(summary["rejected"] == 2);
    CHECK(summary["rejections"] == json{{"compile error", 1}, {"wrong result", 1}});
    CHECK(summary["failed_families"] == json::array({"planted"}));
  }
  CHECK_THAT(RegtoolOutput({"dump", folder / "r", "--show", "failures"}),
             ContainsSubstring("\"planted\""));
}

TEST_CASE("GNU parallel builds shards that merge into one registry") {
  const testing::TempFolder folder;
  const std::string family = folder / "family";
  std::filesystem::copy(kPlantedFamily, family);
  std::string manifest = testing::ReadFile(family + "/family.toml");
  const std::string faults = "[0, 1, 2, 3, 4, 5, 6, 7]";
  folder.Write("family/family.toml",
               manifest.replace(manifest.find(faults), faults.size(), "[8, 9]"));
  const Finished finished =
      testing::Process({"parallel", "--will-cite", "-q", testing::ProgramPath("regtool"), "build",
                        "-o", folder / "part{}", "--family", family, "--device",
                        testing::TestDevice(), "--shard", "{}/2", ":::", "1", "2"})
          .Wait();
  INFO(finished.err);
  REQUIRE(finished.status == 0);
  RegtoolOutput({"merge", "-o", folder / "whole", folder / "part1", folder / "part2"});
  const auto count_timed = [&](const std::string& name) {
    const json answer = json::parse(
        RegtoolOutput({"query", folder / name, "axpy length5000", "--explain", "--json"}));
    const json& kernels = answer["explanation"]["kernels"];
    return std::count_if(kernels.begin(), kernels.end(),
                         [](const json& kernel) { return kernel["state"] != "untimed"; });
  };
  CHECK(count_timed("part1") == 2);
  CHECK(count_timed("part2") == 2);
  CHECK(count_timed("whole") == 3);
}

TEST_CASE("Bad arguments to the device commands name their cause") {
  const testing::TempFolder folder;
  const std::string registry = folder / "r.planreg";
  const std::string notes = folder.Write("notes.txt", "not a registry\n");
  CheckRefusal({"build", "-o", registry, "--budget", "soon"}, "--budget: 'soon'");
  CheckRefusal({"build", "-o", registry, "--shard", "5/4"}, "--shard: '5/4'");
  CheckRefusal({"build", "-o", registry, "--op", "sort"}, "'sort'");
  CheckRefusal({"build", "-o", registry, "--kernel", "conv_fwd_tiled:tile_m=3"}, "tile_m");
  CheckRefusal({"build", "-o", registry, "--device", "abacus"}, "abacus");
  CheckRefusal({"build", "-o", registry, "--family", folder / "missing"}, "missing");
  CheckRefusal({"build", "-o", registry, "conv --attr-post-ops=tanh mb1ic8ih8oc8kh1"}, "tanh");
  CheckRefusal({"build", "-o", folder / "absent/r"}, "absent/r: No such file");
  CheckRefusal({"build", "-o", notes}, "notes.txt");
  CHECK(testing::ReadFile(notes) == "not a registry\n");
  CHECK(!std::filesystem::exists(registry));
  CheckRefusal({"query", registry, "mb1ic8ih8oc8kh1"}, "r.planreg");
  CheckRefusal({"run", notes, "mb1ic8ih8oc8kh1"}, "notes.txt");
  CheckRefusal({"query", notes, "mb1ic8ih8oc8kh1", "--top", "0"},
               "--top: '0' is not a whole number of at least 1");
  CheckRefusal({"build", "-o", registry, "axpy len777"}, "needs --family DIR");
  CheckRefusal({"problem", "mb99999999999ic99999999999ih99999999oc8kh1"}, "overflow");

  const Finished deviceless =
      testing::Process({"env", "OCL_ICD_VENDORS=" + folder / "none", "OCL_ICD_FILENAMES=",
                        testing::ProgramPath("regtool"), "build", "-o", registry})
          .Wait();
  CHECK(deviceless.status == 2);
  CHECK(deviceless.err.find("no OpenCL device") != std::string::npos);
}

}  // namespace
}  // namespace planreg::regtool
