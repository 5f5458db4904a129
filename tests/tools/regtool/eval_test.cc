#include <cmath>

#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "eval scores first picks against a table") {
  const std::string registry = Import("r", TwoRegimeTable());
  // The registry picks narrow, wide and wide; the last has no time, and narrow comes next.
  const std::string truth = folder.Write(
      "truth.csv", fmt::format("problem,kernel,time_ns\n{0},narrow,200\n{0},wide,100\n"
                               "{1},narrow,900\n{1},wide,300\n{2},narrow,500\n{2},idle,400\n",
                               RowsProblem(8), RowsProblem(500), RowsProblem(600)));
  const auto score = JsonOutputOf({"eval", registry, "--timings", truth});
  CHECK(score["problems"] == 3);
  CHECK(score["seen"] == 1);
  CHECK(score["untimed_picks"] == 1);
  CHECK(std::abs(score["registry"]["geometric_mean"].get<double>() - std::cbrt(0.5 * 0.8)) < 1e-12);
  CHECK(score["registry"]["worst"] == 0.5);
  CHECK(score["registry"]["time_weighted_loss"] == 0.25);
  CHECK(score["fixed_order"]["worst"] == 0.8);
  CHECK(score["onednn_formula"].is_null());
  CheckExits(1,
             {"eval", registry, "--timings",
              folder.Write("t.csv", "problem,kernel,time_ns\nmatmul 8x8:8x8,x,1\n")},
             "left out");
}

TEST_CASE_METHOD(RegistryFolder,
                 "eval shows the nearest timed shape, and first picks without a time") {
  const std::string registry = Import("r", TwoRegimeTable());
  // 110 rows are nearer to 64, where narrow won, and 120 to 200, where wide did.
  const std::string truth = folder.Write(
      "truth.csv",
      fmt::format(
          "problem,kernel,time_ns\n{0},narrow,400\n{0},wide,100\n{1},narrow,200\n{1},wide,100\n"
          "{2},wide,inf\n{2},narrow,100\n",
          RowsProblem(110), RowsProblem(120), RowsProblem(900)));
  const auto score = JsonOutputOf({"eval", registry, "--timings", truth});
  CHECK(score["nearest_shape"]["worst"] == 0.25);
  CHECK(score["nearest_shape"]["time_weighted_loss"] == 1);
  CHECK(score["failed_picks"] == 1);
  CHECK(score["picks"][2]["untimed_kernel"] == "wide");
  const std::string text = RegtoolOutput({"eval", registry, "--timings", truth});
  for (const char* part :
       {"no true time  picks by", "nearest timed shape", "first wide on 'matmul 900x64:64x64'"}) {
    CheckSays(text, part);
  }
}

TEST_CASE_METHOD(RegistryFolder, "Models of random convolutions pick well on real networks",
                 "[shared]") {
  const auto train = SharedData("timings/h200_conv_train.csv");
  if (!train) return;
  RegtoolOutput(
      {"import-timings", "-o", folder / "r", "--device", "H200", "--compute-units", "132", *train});
  const auto score = JsonOutputOf(
      {"eval", folder / "r", "--timings", train->parent_path() / "h200_conv_test.csv"});
  CHECK(score["seen"] == 0);
  REQUIRE(score["buckets"].size() == 2);
  for (const auto& bucket : score["buckets"]) {
    CHECK(bucket["registry"]["geometric_mean"] >= 0.95);
    CHECK(bucket["registry"]["tenth_percentile"] >= 0.85);
  }
}

}  // namespace
}  // namespace planreg::testing
