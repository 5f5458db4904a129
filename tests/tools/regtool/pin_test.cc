#include <deque>

#include "planreg/writer.h"
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder,
                 "Pins hold exactly, over ranges and in an overlay, until removed") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string bytes = ReadFile(registry);
  RegtoolOutput({"pin", registry, RowsProblem(8), "--kernel", "idle"});
  RegtoolOutput({"pin", registry, RowsProblem(8), "--kernel", "wide", "--range", "m=4..20"});
  CHECK(First(registry, RowsProblem(8))["kernel"] == "idle");
  CHECK(First(registry, "matmul 20x9:9x9")["kernel"] == "wide");
  CHECK(First(registry, RowsProblem(20))["source"] == "pinned");
  CHECK(First(registry, RowsProblem(21))["kernel"] == "narrow");
  CheckExits(0, {"verify", registry}, "ok");
  RegtoolOutput({"pin", registry, RowsProblem(8), "--remove"});
  RegtoolOutput({"pin", registry, RowsProblem(9), "--remove", "--range", "m=4..20"});

  const std::string overlay = folder / "overlay";
  std::deque<Process> at_once;
  for (int rows = 1; rows <= 4; ++rows) {
    at_once.emplace_back(Words{ProgramPath("regtool"), "pin", registry, RowsProblem(rows),
                               "--kernel", "idle", "-o", overlay});
  }
  for (Process& process : at_once) CHECK(process.Wait().status == 0);
  for (int rows = 1; rows <= 4; ++rows) {
    CHECK(First(registry, RowsProblem(rows), {"--overlay", overlay})["kernel"] == "idle");
  }
  CHECK((ReadFile(registry) == bytes));
  CheckExits(0, {"verify", registry, "--overlay", overlay}, "ok");
  CheckExits(1, {"verify", overlay}, "pinned kernel idle is missing");
  CheckExits(1, {"verify", registry, "conv ic8ih8oc8kh1"}, "nothing fits");
}

TEST_CASE_METHOD(RegistryFolder,
                 "A lock file replays its picks after a refit, or names what is gone") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string workload = folder.Write("w", RowsProblem(20) + "\n" + RowsProblem(300) + "\n");
  const std::string lock = folder / "lock";
  RegtoolOutput({"pin", registry, "--workload", workload, "--write-lock", lock});
  CheckExits(0, {"verify", registry, "--lock", lock}, "ok");

  Import("r", TwoRegimeTable(100));
  RegtoolOutput({"refit", registry, "--prune"});
  CHECK(First(registry, RowsProblem(20))["kernel"] == "wide");
  CheckExits(1, {"verify", registry, "--lock", lock}, "narrow has given way to wide");
  RegtoolOutput({"pin", registry, "--lock", lock});
  RegtoolOutput({"refit", registry});
  CHECK(First(registry, RowsProblem(20))["kernel"] == "narrow");
  CHECK(First(registry, RowsProblem(300))["kernel"] == "wide");
  CheckExits(0, {"verify", registry, "--lock", lock}, "ok");

  CheckExits(1, {"pin", Import("changed", TwoRegimeTable(1900, 4)), "--lock", lock},
             "wide has changed: stages was 3 and is 4");
  CheckExits(1,
             {"pin", Import("gone", "problem,kernel,time_ns,stages\nmatmul 8x8:8x8,narrow,1,1\n"),
              "--lock", lock},
             "locked kernel wide is missing");
  CheckExits(1, {"pin", Import("moved", TwoRegimeTable(), "other"), "--lock", lock},
             "no entry for 'card'");
}

TEST_CASE_METHOD(RegistryFolder, "pin, verify and diff pick under the same limits") {
  const auto table = [](int lean_ns) {
    return fmt::format(
        "problem,kernel,time_ns,workspace_bytes\n{0},hungry,100,64\n{0},lean,{1},0\n",
        RowsProblem(8), lean_ns);
  };
  const std::string registry = Import("r", table(200));
  const std::string lock = folder / "lock";
  RegtoolOutput({"pin", registry, RowsProblem(8), "--max-workspace", "0", "--write-lock", lock});
  CheckExits(0, {"verify", registry, "--lock", lock, "--max-workspace", "0"}, "ok");
  CheckExits(1, {"verify", registry, "--lock", lock}, "lean has given way to hungry");
  const std::string slower = Import("slower", table(300));
  CheckExits(0, {"diff", registry, slower, "--max-loss", "1%"}, "+0.00%");
  CheckExits(1, {"diff", registry, slower, "--max-loss", "1%", "--max-workspace", "0"}, "+50.00%");
}

TEST_CASE_METHOD(RegistryFolder, "verify reports a bucket with nothing to offer") {
  const Problem problem = Value(Problem::Parse(RowsProblem(8)));
  Writer writer;
  RequireOk(writer.AddDevice({.name = "card"}));
  RequireOk(writer.AddKernel("card", {.name = "broken"}));
  RequireOk(writer.AddFailure("card", "broken", problem, Failure::kWrongResult, "off by 3"));
  RequireOk(writer.Publish(folder / "broken"));
  CheckExits(1, {"verify", folder / "broken"},
             "matmul forward 32-bit: it has nothing to offer: no kernel is active (1 rejected");
  CheckExits(0, {"verify", Import("r", TwoRegimeTable()), "--overlay", folder / "broken"}, "ok");
}

TEST_CASE_METHOD(RegistryFolder, "Lock files and diff see typed parameters") {
  const std::string registry = TypedRegistry("r"), other = TypedRegistry("other", "tf32x3");
  const std::string lock = folder / "lock";
  RegtoolOutput({"pin", registry, "attn seq=64 causal=0 dtype=bf16", "--write-lock", lock});
  CheckSays(ReadFile(lock), R"({"BLOCK_M":16,"EVEN_K":true,"precision":"tf32","scale":2.0})");
  CheckExits(0, {"verify", registry, "--lock", lock}, "ok");
  CheckExits(1, {"verify", other, "--lock", lock}, "has changed: precision was tf32 and is tf32x3");
  CheckExits(1, {"diff", registry, other, "--fail-on-change"}, "1 redefined");

  // The first release wrote only numbers, under lower-case names.
  auto line = nlohmann::json::parse(ReadFile(lock));
  line["parameters"] = {{"block_m", 16}, {"scale", 2}};
  CheckExits(0, {"verify", registry, "--lock", folder.Write("old", line.dump())}, "ok");
  line["parameters"]["block_m"] = 64;
  CheckExits(1, {"verify", registry, "--lock", folder.Write("old", line.dump())},
             "block_m was 64 and is 16");
}

}  // namespace
}  // namespace planreg::testing
