#include <algorithm>
#include <map>

#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "A device is named by whole words") {
  Import("r", TwoRegimeTable(), "NVIDIA L40S");
  Import("r", TwoRegimeTable(), "NVIDIA A100");
  const std::string registry = Import("r", TwoRegimeTable(), "NVIDIA A100-PCIE");
  for (const auto& [name, status] : std::map<std::string, int>{{"NVIDIA L4", 2},
                                                               {"L40", 2},
                                                               {"NVIDIA A10", 2},
                                                               {"0S", 2},
                                                               {"A100", 2},
                                                               {"l40s", 0},
                                                               {"nvidia a100", 0},
                                                               {"100-pcie", 0}}) {
    INFO(name);
    CHECK(Regtool({"query", registry, RowsProblem(8), "--device", name}).status == status);
    CHECK(Regtool({"dump", registry, "--device", name}).status == status);
  }
}

TEST_CASE_METHOD(RegistryFolder, "A ban takes any kernel's name, and says why it is ignored") {
  const std::string problem = RowsProblem(8);
  const std::string registry =
      Import("r", fmt::format("problem,kernel,time_ns\n{0},ns::k<S=2>,1\n{0},BM=64,2\n"
                              "{0},t:m=8,3\n{0},last,4\n",
                              problem));
  const auto first_without = [&](const Words& bans) {
    Words options;
    for (const std::string& ban : bans) options.insert(options.end(), {"--ban", ban});
    return First(registry, problem, options)["kernel"];
  };
  CHECK(first_without({"ns::k<S=2>"}) == "BM=64");
  CHECK(first_without({"ns::k<S=2>:m=9.."}) == "ns::k<S=2>");
  CHECK(first_without({"ns::k<S=2>:m=8", "BM=64:m=1..8", "t:m=8"}) == "last");
  CheckExits(0, {"query", registry, problem, "--ban", "ns::k<S=3>"},
             "the ban of ns::k<S=3> was ignored: the device has no such kernel");
  CheckExits(0, {"query", registry, problem, "--ban", "last:mb=1"},
             "the ban of last holds for all sizes: matmul has no size called 'mb'");
  CheckExits(2, {"query", registry, problem, "--ban", "last:m=9..1"}, "m=9..1");
}

TEST_CASE_METHOD(RegistryFolder, "A range that normalising makes miss its problem is warned of") {
  const std::string layer = "conv mb8ic64ih56oc64kh1";
  const std::string registry = Import("r", "problem,kernel,time_ns\n" + layer + ",k,100\n");
  CheckExits(0, {"query", registry, layer, "--ban", "k:ih=56"}, "makes ih 1, not 56");
  CheckExits(0, {"pin", registry, layer, "--range", "ih=28..56"}, "the range of ih misses it");
  CHECK(Regtool({"pin", registry, layer, "--range", "mb=8"}).err.find("warning") ==
        std::string::npos);
}

constexpr char kNetwork[] =
    "matmul 8x64:64x64_n\"first*3\"\nmatmul 200x64:64x64_n\"second*2\"\nconv "
    "ic1ih1oc1kh1n\"odd*7\"\n";

TEST_CASE_METHOD(RegistryFolder, "query gives a workload's names, counts and total") {
  const std::string registry = Import("r", TwoRegimeTable());
  const Words query = {"query", registry, "--workload", folder.Write("net.txt", kNetwork)};
  const auto with = [&](Words more) {
    more.insert(more.begin(), query.begin(), query.end());
    return Regtool(more);
  };
  // 3 * 1,080 ns and 2 * 2,100 ns.
  const std::string total =
      "total: 7.44 us for 5 calls of 2 problems, 100.0% measured\n"
      "not in the total: 7 calls of 1 problem with no timed kernel that fits\n";
  const Finished rows = with({});
  CHECK(rows.status == 1);
  CheckSays(rows.out, "first       3  1.08 us  3.24 us  measured");
  CheckSays(rows.out, total);
  CheckSays(rows.err, "kh1: nothing fits: ");
  const Finished blocks = with({"--top", "2"});
  CheckSays(blocks.out, "second: 2 calls, 4.20 us in all");
  CheckSays(blocks.out, total);

  const Finished lines = with({"--json"});
  CheckSays(lines.err, total);
  CHECK(std::count(lines.out.begin(), lines.out.end(), '\n') == 3);
  const auto first = nlohmann::json::parse(lines.out.substr(0, lines.out.find('\n')));
  CHECK(first["name"] == "first");
  CHECK(first["count"] == 3);
  CHECK(first["total_ns"] == 3240);
}

TEST_CASE_METHOD(RegistryFolder, "query prints every row of a long workload") {
  std::string list;
  for (int rows = 1; rows <= 2001; ++rows) list += RowsProblem(rows) + "\n";
  const std::string out = RegtoolOutput(
      {"query", Import("r", TwoRegimeTable()), "--workload", folder.Write("w", list)});
  // Three tables with their headings, an empty line and the total.
  CHECK(std::count(out.begin(), out.end(), '\n') == 2001 + 3 + 2);
  CheckSays(out, "for 2001 calls of 2001 problems");
}

TEST_CASE_METHOD(RegistryFolder, "The miss log keeps a workload's counts") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string workload = folder.Write(
      "w", std::string(kNetwork) + "matmul 9x64:64x64_n\"a*5\"\nmatmul 9x64:64x64_n\"b*4\"\n");
  CheckExits(1, {"query", registry, "--workload", workload, "--miss-log", folder / "log"}, "total");
  CHECK(ReadFile(folder / "log") ==
        "matmul 9x64:64x64_n\"miss*9\"\nconv mb2ic1ih1oc1oh1kh1_n\"miss*7\"\n");
  const Finished early =
      Regtool({"query", registry, RowsProblem(9), "--miss-log", folder / "no/log"});
  CHECK(early.status == 2);
  CHECK(early.out.empty());
}

TEST_CASE_METHOD(RegistryFolder, "query gives parameters and payloads as they went in") {
  const std::string registry = TypedRegistry("r");
  const std::string problem = "attn seq=64 causal=0 dtype=bf16";
  const auto first = First(registry, problem);
  CHECK(first["parameters"].dump() ==
        R"({"BLOCK_M":16,"EVEN_K":true,"precision":"tf32","scale":2.0})");
  CHECK(first["payload"] == "small.cubin");
  CheckExits(0, {"query", registry, problem},
             "BLOCK_M=16 EVEN_K=true precision=tf32 scale=2.0  'small.cubin'");
  for (const char* parameter : {"BLOCK_M=32", "block_m=32.0", "EVEN_K=False", "precision=ieee"}) {
    INFO(parameter);
    const auto forced = First(registry, problem, {"--param", parameter});
    CHECK(forced["kernel"] == "big");
    CHECK(forced["payload"] == nlohmann::json{255, 0});
  }
  CheckExits(0, {"query", registry, problem, "--param", "BLOCK_N=32"},
             "no kernel has a parameter BLOCK_N");
  CheckExits(0, {"query", registry, problem, "--param", "BLOCK_M=48"},
             "no kernel that fits has it");
  CheckExits(2, {"query", registry, problem, "--param", "BLOCK_M"}, "not of the form");
}

TEST_CASE_METHOD(RegistryFolder, "query can refuse an extrapolated pick") {
  const std::string registry = Import("r", TwoRegimeTable());
  CHECK(First(registry, RowsProblem(500), {"--no-extrapolation"})["source"] == "modelled");
  CHECK(First(registry, RowsProblem(50000))["source"] == "extrapolated");
  for (const char* command : {"query", "verify", "pin"})
    CheckExits(1, {command, registry, RowsProblem(50000), "--no-extrapolation"}, "nothing fits");
}

}  // namespace
}  // namespace planreg::testing
