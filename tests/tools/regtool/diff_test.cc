#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "diff does not pass lost kernels for want of problems") {
  const std::string plans = folder.Write(
      "plans",
      "hw=xehpc prop=fwd src=axb:f32 wei=axcb:f32 dst=axb:f32 fma=mad simd=16 regs=128 "
      "iter=ic8oc32ow16 model=010000C8420000003F0000803F000000400000803F\n");
  const auto import_for = [&](const std::string& name, const char* units) {
    RegtoolOutput({"import-onednn", "-o", folder / name, "--eus", units, plans});
    return folder / name;
  };
  CheckExits(2, {"diff", import_for("a", "512"), import_for("b", "448")}, "give --workload");
}

TEST_CASE_METHOD(RegistryFolder, "diff reports changed picks, loss and lost coverage") {
  const std::string before =
      Import("before", TwoRegimeTable() + "matmul --dt=f16 8x8:8x8,half,5,1\n");
  const std::string after = Import("after", TwoRegimeTable(4000));
  CheckExits(0, {"diff", before, before, "--fail-on-change", "--max-loss", "0%"}, "0 changed");
  CheckExits(1, {"diff", before, after}, "1 changed, 1 lost, 0 gained");
  CheckExits(0, {"diff", after, before}, "1 changed, 0 lost, 1 gained");
  CheckExits(1, {"diff", after, before, "--fail-on-change"}, "picks have changed");

  const auto diff = JsonOutputOf({"diff", before, after, RowsProblem(200)});
  CHECK(diff["changes"][0]["old"]["kernel"] == "wide");
  CHECK(diff["changes"][0]["new"]["kernel"] == "narrow");
  CHECK(diff["kernels_removed"] == 1);
  CHECK(diff["predicted_loss"] == 3000.0 / 2100 - 1);
  CheckExits(1, {"diff", before, after, RowsProblem(200), "--max-loss", "42%"}, "+42.86%");
  CheckExits(0, {"diff", before, after, RowsProblem(200), "--max-loss", "43%"}, "+42.86%");
  CheckExits(2, {"diff", before, after, "--max-loss", "0.02"}, "percentage");
}

TEST_CASE_METHOD(RegistryFolder, "diff judges each device alone, and can bound the worst problem") {
  const auto table = [](int small_ns, int large_ns) {
    return fmt::format("problem,kernel,time_ns\n{},k,{}\n{},k,{}\n", RowsProblem(8), small_ns,
                       RowsProblem(800), large_ns);
  };
  Import("before", table(100, 900), "fast", {"--driver", "535"});
  const std::string before = Import("before", table(1000, 9000), "slow");
  Import("after", table(150, 900), "fast", {"--driver", "550"});
  const std::string after = Import("after", table(1000, 8000), "slow");
  // Together they gain, but `fast` loses 5%, and half on its small problem.
  CheckExits(1, {"diff", before, after, "--max-loss", "4%"}, "above --max-loss on fast");
  CheckExits(0, {"diff", before, after, "--max-loss", "6%"}, "driver of fast: 535 before, 550 now");
  CheckExits(0, {"diff", before, after, "--max-loss", "0", "--device", "slow"}, "-10.00%");
  CheckExits(1, {"diff", before, after, "--max-loss", "6%", "--max-problem-loss", "49%"},
             "above --max-problem-loss on fast for " + RowsProblem(8));
  CheckExits(0, {"diff", before, after, "--max-problem-loss", "50%"}, "at worst +50.00%");
  CheckExits(2, {"diff", before, after, "--max-problem-loss", "5"}, "--max-problem-loss takes");

  const auto diff = JsonOutputOf({"diff", before, after});
  CHECK(diff["predicted_loss"] == 10050.0 / 11000 - 1);
  CHECK(diff["devices"][0] == nlohmann::json{{"device", "fast"},
                                             {"old_driver", "535"},
                                             {"new_driver", "550"},
                                             {"problems", 2},
                                             {"predicted_loss", 1050.0 / 1000 - 1},
                                             {"worst_loss", 0.5},
                                             {"worst_problem", RowsProblem(8)}});
}

}  // namespace
}  // namespace planreg::testing
