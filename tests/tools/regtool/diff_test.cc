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

}  // namespace
}  // namespace planreg::testing
