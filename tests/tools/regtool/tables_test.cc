// Tables of users' own kernels, from import to pick.
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

struct OwnTables : RegistryFolder {
  std::string ImportCase(const std::string& name, const Words& more = {}) const {
    return Import(name, ReadFile(PLANREG_SOURCE_DIR "/tests/tools/regtool/tables/" + name + ".csv"),
                  "card", more);
  }

  // What the import says on standard error.
  std::string Messages(const std::string& table, Words more = {},
                       const std::string& device = "card") const {
    more.insert(more.begin(), {"import-timings", folder.Write("t.csv", table), "-o", folder / "r",
                               "--device", device});
    const Finished run = Regtool(more);
    INFO(run.err);
    REQUIRE(run.status == 0);
    return run.err;
  }
};

TEST_CASE_METHOD(OwnTables, "Keys whose product is huge are imported") {
  CHECK(First(ImportCase("overflow"),
              "attn --dt=bf16 batch2seq_q8192seq_k8192heads32kv_heads32head_dim128window4096")
            ["time_ns"] == 1000);
}

TEST_CASE_METHOD(OwnTables, "A kernel whose time is inf is not offered on shapes like those") {
  const std::string registry = ImportCase("inf_time");
  CHECK(First(registry, "attn seq60head_dim128")["kernel"] == "small");
  CHECK(First(registry, "attn seq=60 head_dim=64")["kernel"] == "big");
}

TEST_CASE_METHOD(OwnTables,
                 "A kernel that was never timed on a value ranks after those that were") {
  CHECK(First(ImportCase("head_dim_specialised"), "attn seq500head_dim128causal1")["kernel"] ==
        "fa_d128");
  CHECK(First(ImportCase("timed_on_1x1_only"),
              "conv --dir=FWD_I mb4ic64ih20oc64kh3ph1")["kernel"] == "general");
}

TEST_CASE_METHOD(OwnTables, "Parameters come back as they were written") {
  const std::string registry = ImportCase("config_values");
  const std::string problem = "rms --dt=bf16 rows16cols4096";
  CHECK(
      First(registry, problem)["parameters"].dump() ==
      R"({"BLOCK_M":16,"EVEN_K":true,"input_precision":"tf32","num_warps":4,"scale":0.5,"waves_per_eu":0})");
  for (const char* choice : {"BLOCK_M=32", "block_m=32", "input_precision=ieee", "EVEN_K=False"}) {
    CHECK(First(registry, problem, {"--param", choice})["kernel"] == "b");
  }
  CHECK(First(registry, problem, {"--steps"})["plan"]["parameters"]["block_m"] == 16);
}

TEST_CASE_METHOD(OwnTables, "reqs may name keys and parameters in their own case") {
  const std::string registry = ImportCase("req_upper");
  CHECK(First(registry, "moe M16N128K8192")["kernel"] == "a");
  CHECK(Regtool({"query", registry, "moe M16N128K4100"}).status == 1);
}

TEST_CASE_METHOD(OwnTables, "A table with a column for each key is imported and scored as it is") {
  const Words layout = {"--operation", "gemm", "--keys", "M,N,K,dtype"};
  const std::string registry = ImportCase("wide", layout);
  const auto pick = First(registry, "gemm M=16 N=128 K=4096 dtype=bf16");
  CHECK(pick["time_ns"] == 12000);
  CHECK(pick["parameters"].dump() == R"({"BLOCK_M":16,"num_warps":4})");

  Words eval = {
      "eval", registry, "--timings",
      folder.Write("truth.csv", "time_us,NUM_WARPS,block_m,DTYPE,k,n,m\n20,4,16,bf16,64,64,64\n")};
  CheckExits(2, eval, "give --operation and --keys");
  eval.insert(eval.end(), layout.begin(), layout.end());
  CHECK(JsonOutputOf(eval)["registry"]["worst"] == 1);
  eval.resize(eval.size() - 2);
  CheckExits(2, eval, "give --operation and --keys together");
}

TEST_CASE_METHOD(OwnTables, "A query says which kernels are worth timing") {
  const std::string registry =
      Import("r", "M,BM,time_us\n64,16,5\n64,32,6\n", "card", {"--operation", "f", "--keys", "M"});
  const auto unsure = JsonOutputOf({"query", registry, "f M=900", "--advise"})["advice"];
  CHECK(unsure["is_sure"] == false);
  CHECK(unsure["expected_loss"] > 0.01);
  REQUIRE(unsure["worth_timing"].size() == 2);
  CHECK(unsure["worth_timing"][1]["parameters"]["BM"] == 32);
  CheckExits(0, {"query", registry, "f M=900", "--advise"}, "worth timing, since");
  CheckExits(0, {"query", registry, "f M=64", "--advise"}, "nothing is worth timing");
}

TEST_CASE_METHOD(OwnTables, "A dump gives the formula that was found for the programs") {
  std::string table = "heads,Q,BM,programs,time_ns\n";
  for (const auto& [heads, rows] : {std::pair(3, 70), {8, 1}, {5, 900}, {32, 333}}) {
    for (const int block : {16, 64})
      table += fmt::format("{},{},{},{},500\n", heads, rows, block, 2 * heads * (1 + rows / block));
  }
  const std::string registry =
      Import("r", table, "card", {"--operation", "f", "--keys", "heads,Q"});
  CheckExits(0, {"dump", registry, "--show", "families"}, "2 * ceil(q / bm) * heads work-groups");
}

TEST_CASE_METHOD(OwnTables, "An import says how well its models pick, where it can tell") {
  CheckSays(Messages(TwoRegimeTable()), "on 8 held-out problems, first picks reach");
  CHECK(Messages("problem,kernel,time_ns\nf n1,a,1\nf n1,b,2\n").find("held-out") ==
        std::string::npos);
}

TEST_CASE_METHOD(OwnTables, "The reading of a decimal mark is said") {
  const std::string table = "problem,kernel,time_ns\nf n1,a,4.760\nf n2,a,9.100\n";
  CheckSays(Messages(table), "t.csv:2: '4.760' is read as 4.76,");
  const std::string said = Messages(table + "f n3,a,\"12,5\"\n", {"--replace"});
  CheckSays(said, "t.csv:2: '4.760' is read as 4760,");
  CheckSays(said, "'12,5' on line 4 shows a decimal comma");
}

TEST_CASE_METHOD(OwnTables,
                 "--replace replaces a table's timings, and keeps other operations and pins") {
  const std::string registry = Import("r", TwoRegimeTable() + "norm n8,only,70,1\n");
  RegtoolOutput({"pin", registry, RowsProblem(64), "--kernel", "idle"});
  const std::string slower =
      fmt::format("problem,kernel,time_ns,stages\n{},narrow,5000,1\n", RowsProblem(8));
  CheckSays(Messages(slower), "1 timing had no effect, since");
  CHECK(First(registry, RowsProblem(8))["kernel"] == "narrow");
  CheckSays(Messages(slower, {"--replace"}), "replaced 1 older result");
  CHECK(First(registry, RowsProblem(8))["kernel"] == "wide");
  CHECK(First(registry, RowsProblem(16))["time_ns"] == 1160);
  CHECK(First(registry, RowsProblem(64))["source"] == "pinned");
  CHECK(First(registry, "norm n8")["time_ns"] == 70);
  CheckExits(2,
             {"import-timings", "-o", registry, "--device", "card",
              folder.Write("t.csv", TwoRegimeTable(1900, 4))},
             "--replace prefers the table");
}

TEST_CASE_METHOD(
    OwnTables, "An import warns of a shortened device, of winners alone, and of what it discards") {
  CHECK(Messages(TwoRegimeTable(), {}, "NVIDIA L40S").find("warning") == std::string::npos);
  CHECK(Messages(TwoRegimeTable(), {}, "L4").find("warning") == std::string::npos);
  CheckSays(Messages(TwoRegimeTable(), {}, "l40s"), "beside 'NVIDIA L40S'");
  const std::string said =
      Messages("problem,kernel,time_ns\nf n1,a,1\nf n9,b,2\n", {"--fresh"}, "L4");
  CheckSays(said, "only the winners");
  CheckSays(said, "has for 'L4': 3 kernels, 24 timings and 0 pins, of matmul");
}

TEST_CASE_METHOD(OwnTables, "A table past a limit is refused before the output is touched") {
  std::string table = "M,BM,time_ns\n";
  for (int i = 0; i <= 8192; ++i) table += fmt::format("1,{},5\n", i);
  CheckExits(2,
             {"import-timings", "-o", folder / "r", "--device", "card", "--operation", "f",
              "--keys", "M", folder.Write("t.csv", table)},
             "8192");
  CHECK(!std::filesystem::exists(folder / "r"));
}

TEST_CASE_METHOD(OwnTables, "The tables of five Triton kernels are imported as they are",
                 "[shared]") {
  const auto data = SharedData("triton");
  if (!data) return;
  for (const auto& [name, keys] : {std::pair{"gemm", "M,N,K"},
                                   {"attention", "H,Q,KV,D,causal"},
                                   {"delta_solve", "B,T"},
                                   {"delta_state", "B,T"},
                                   {"l2norm", "B,T"}}) {
    CAPTURE(name);
    const std::string stem = *data / name;
    RegtoolOutput({"import-timings", "-o", folder / name, "--device", "H100", "--compute-units",
                   "132", "--operation", name, "--keys", keys, stem + "_train.csv"});
    const auto score = JsonOutputOf({"eval", folder / name, "--timings", stem + "_test.csv",
                                     "--operation", name, "--keys", keys});
    CHECK(score["seen"] == 0);
    CHECK(score["registry"]["geometric_mean"] >= 0.9);
  }
}

}  // namespace
}  // namespace planreg::testing
