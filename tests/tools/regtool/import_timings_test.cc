#include "planreg/registry.h"
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "import-timings counts bad times, and none of them wins") {
  const std::string problem = RowsProblem(8);
  const std::string table = folder.Write(
      "t.csv",
      TwoRegimeTable() +
          fmt::format("{0},idle,0,2\n{0},idle,-5,2\n{0},ghost,nan,2\n{0},idle,oom,2\n", problem));
  const Finished run =
      Regtool({"import-timings", "-o", folder / "r", "--device", "card", table, "--json"});
  REQUIRE(run.status == 0);
  CheckSays(run.err, "1 row with a zero time, first at " + table + ":26");
  const auto counts = nlohmann::json::parse(run.out);
  CHECK(counts["timings"] == 24);
  CHECK(counts["negative_times"] == 1);
  CHECK(counts["non_numeric_times"] == 2);
  CHECK(First(folder / "r", problem)["kernel"] == "narrow");
  CHECK(First(folder / "r", problem)["source"] == "measured");
  CHECK(First(folder / "r", RowsProblem(500))["source"] == "modelled");
  CHECK(First(folder / "r", RowsProblem(5000))["source"] == "extrapolated");
  CHECK(First(Import("m", TwoRegimeTable(), "card", {"--no-exact"}), problem)["source"] ==
        "modelled");
}

TEST_CASE_METHOD(RegistryFolder,
                 "import-timings reads reqs, workspace and payload for any operation") {
  const std::string registry =
      Import("r",
             "problem,kernel,time_ns,width,reqs,payload,workspace_bytes,deterministic\n"
             "norm rows8cols64,packed,100,4,cols % width == 0,\"a,b\",4 * rows,no\n"
             "norm rows8cols64,plain,300,1,,,,yes\n");
  CHECK(First(registry, "norm rows9cols32")["kernel"] == "packed");
  CHECK(First(registry, "norm rows9cols32")["workspace_bytes"] == 36);
  CHECK(First(registry, "norm rows9cols33")["kernel"] == "plain");
  CHECK(First(registry, "norm rows9cols32", {"--deterministic"})["kernel"] == "plain");
  const auto packed = JsonOutputOf({"dump", registry})["buckets"][0]["groups"][0]["descriptors"][0];
  CHECK(packed["payload"] == nlohmann::json{'a', ',', 'b'});
}

TEST_CASE_METHOD(RegistryFolder, "import-timings reports what may be a slip") {
  const std::string table = folder.Write("t.csv",
                                         "problem,kernel,time_ns,reqs\n"
                                         "matmul 8x8:8x8,a,5,n % 16 == 0\nmatmul 8x8:8x16,a,5,\n"
                                         "matmul 9x8:8x16,a,1e-300,\nmatmul 9x8:8x16,a,1e300,\n"
                                         "cnov mb8ic64,b,5,\n");
  const Finished run =
      Regtool({"import-timings", "-o", folder / "r", "--device", "card", table, "--json"});
  REQUIRE(run.status == 0);
  for (const char* part : {"zero time, first at", "t.csv:4", "t.csv:5", "'cnov' is not built in",
                           "a needs n % 16 == 0 (n is 8)"}) {
    CheckSays(run.err, part);
  }
  const auto counts = nlohmann::json::parse(run.out);
  CHECK(counts["unfit_timings"] == 1);
  CHECK(counts["custom_operations"] == nlohmann::json::array({"cnov"}));
}

TEST_CASE_METHOD(RegistryFolder, "--fresh discards one device, or a damaged registry") {
  Import("r", TwoRegimeTable(), "A");
  const std::string registry =
      Import("r", TwoRegimeTable(), "B", {"--driver", "535", "--compute-units", "8"});
  const auto import_with = [&](const char* option, const char* value) {
    return Words{"import-timings",     "-o",   registry, "--device", "B",
                 folder / "table.csv", option, value};
  };
  CheckExits(2, import_with("--driver", "550"),
             "from driver 535, which cannot be mixed with those from 550");
  CheckExits(2, import_with("--compute-units", "9"), "from 8 compute units");
  Import("r", TwoRegimeTable(4000), "B", {"--driver", "550", "--fresh"});
  Import("expected", TwoRegimeTable(), "A");
  CHECK(
      HaveSameBytes(registry, Import("expected", TwoRegimeTable(4000), "B", {"--driver", "550"})));

  const std::string bytes = ReadFile(registry);
  for (const size_t size : {size_t{9000}, bytes.size() / 4096 * 4096}) {
    folder.Write("r", bytes.substr(0, size));
    CheckExits(2, import_with("--driver", "550"), "--fresh replaces it");
    CHECK(Value(Registry::Open(Import("r", TwoRegimeTable(), "B", {"--fresh"}))).devices().size() ==
          1);
  }
}

}  // namespace
}  // namespace planreg::testing
