#include "planreg/registry.h"
#include "planreg/selector.h"
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder,
                 "Merged devices answer as each did alone, and a third is unknown") {
  const std::string a = Import("a", TwoRegimeTable(), "A");
  const std::string b = Import("b", TwoRegimeTable(500), "B");
  RegtoolOutput({"merge", "-o", folder / "ab", a, b});
  RegtoolOutput({"merge", "-o", folder / "ba", b, a, b});
  CHECK(HaveSameBytes(folder / "ab", folder / "ba"));
  for (const int rows : {8, 20, 300}) {
    CHECK(First(folder / "ab", RowsProblem(rows), {"--device", "A"}) ==
          First(a, RowsProblem(rows)));
    CHECK(First(folder / "ab", RowsProblem(rows), {"--device", "B"}) ==
          First(b, RowsProblem(rows)));
  }
  CHECK(First(a, RowsProblem(20))["kernel"] != First(b, RowsProblem(20))["kernel"]);
  CheckError(
      Selector::Create(Value(Registry::Open(folder / "ab")), {.device = {.name = "C"}}).status(),
      StatusCode::kUnknownDevice, "'C'");
  CHECK(HaveSameBytes(Import("b", TwoRegimeTable(), "A"), folder / "ab"));

  CheckExits(
      2,
      {"merge", "-o", folder / "x", Import("old", TwoRegimeTable(), "A", {"--driver", "535"}),
       Import("new", TwoRegimeTable(), "A", {"--driver", "550"})},
      "535");
}

TEST_CASE_METHOD(RegistryFolder, "refit gives the same bytes, and prunes or unprunes on request") {
  const std::string registry = Import("r", TwoRegimeTable());
  RegtoolOutput({"refit", registry, "--prune", "-o", folder / "p"});
  CHECK(HaveSameBytes(folder / "p", Import("q", TwoRegimeTable(), "card", {"--prune"})));
  CheckExits(0, {"refit", folder / "p"}, "3 kernels (2 active)");
  RegtoolOutput({"refit", folder / "p", "--no-prune"});
  CHECK(HaveSameBytes(folder / "p", registry));
}

}  // namespace
}  // namespace planreg::testing
