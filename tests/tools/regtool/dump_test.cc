#include <algorithm>

#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "dump stays short, and its filters and views narrow it") {
  std::string table = TwoRegimeTable();
  for (int i = 0; i < 300; ++i)
    table += fmt::format("matmul --dt=f16 8x8:8x8,half{},{},1\n", i, 900 - i);
  const std::string registry = Import("r", table, "Big Card", {"--prune"});
  const std::string summary = RegtoolOutput({"dump", registry});
  CHECK(std::count(summary.begin(), summary.end(), '\n') < 45);
  for (const char* part :
       {"Big Card", "matmul forward 16-bit", "half299", "303 kernels (3 active)"}) {
    CheckSays(summary, part);
  }
  const std::string inactive = RegtoolOutput(
      {"dump", registry, "--dt", "f32", "--device", "big", "--state", "inactive", "--show", "all"});
  CheckSays(inactive, "8..1600");
  CheckSays(inactive, "idle");
  CHECK(inactive.find("narrow") == std::string::npos);
  CHECK(inactive.find("half") == std::string::npos);
  CHECK(JsonOutputOf(
            {"dump", registry, "--kernel", "half1?"})["buckets"][0]["groups"][0]["descriptors"]
            .size() == 10);
  CheckExits(1, {"dump", registry, "--dir", "BWD_W"}, "passes the filters");
  CheckExits(2, {"dump", registry, "--show", "modles"}, "modles");
  CheckExits(2, {"dump", registry, "--device", "small"}, "it has 'Big Card'");
}

}  // namespace
}  // namespace planreg::testing
