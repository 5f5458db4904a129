#include <algorithm>

#include "planreg/writer.h"
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "dump stays short, and its filters and views narrow it") {
  std::string table = TwoRegimeTable();
  for (int i = 0; i < 300; ++i)
    table += fmt::format("matmul --dt=f16 8x8:8x8,half{},{},1\n", i, 900 - i);
  const std::string registry = Import("r", table, "Big Card", {"--prune"});
  const std::string summary = RegtoolOutput({"dump", registry});
  CHECK(std::count(summary.begin(), summary.end(), '\n') < 60);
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

// With single spaces, so that a check does not depend on the widths of columns.
std::string DumpOf(const std::string& registry, Words more = {}) {
  more.insert(more.begin(), {"dump", registry});
  std::string text = RegtoolOutput(more);
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
      text.end());
  return text;
}

TEST_CASE_METHOD(RegistryFolder, "dump first says what a file covers") {
  const std::string text =
      DumpOf(Import("r",
                    "problem,kernel,time_ns,any_traits\n"
                    "matmul --dt=f16 8x64:64x32,half,5,yes\n"
                    "matmul --dt=f16 80x64:64x96,half,9,yes\n"
                    "conv --dir=BWD_D --dt=u8:s8:s32 mb2ic8ih9oc4kh3,int,7,no\n"
                    "norm rows1cols64,own,5,no\nnorm rows1cols512,own,8,no\n"));
  const std::string start = text.substr(0, text.find("Buckets"));
  for (const char* part : {"card gpu", "matmul forward f16 bf16\n",
                           "conv backward_data u8:s8:s32\n", "matmul 2 m 8..80; n 32..96; k 64\n",
                           "conv 1 mb 2; ic 8; oc 4; ih, iw 9;", "norm 2 cols 64..512; rows 1\n"}) {
    CheckSays(start, part);
  }
  CHECK(start.find("norm forward") == std::string::npos);
}

TEST_CASE_METHOD(RegistryFolder, "dump keeps calibration back, and calls no slow run a failure") {
  const Problem problem = Value(Problem::Parse(RowsProblem(8)));
  Writer writer;
  RequireOk(writer.AddDevice({.name = "card", .calibration = {{"memory_read_gbps", 75}}}));
  for (const char* name : {"slow", "broken"}) RequireOk(writer.AddKernel("card", {.name = name}));
  RequireOk(writer.AddFailure("card", "slow", problem, Failure::kCutShort, "took 9 s"));
  RequireOk(writer.AddFailure("card", "broken", problem, Failure::kCompileError, "log:\nno 'aa'"));
  RequireOk(writer.Publish(folder / "r"));
  const std::string summary = DumpOf(folder / "r");
  CHECK(summary.find("memory_read_gbps") == std::string::npos);
  CheckSays(summary, "cut short failures pins model error\n matmul forward 32-bit 2 0 0 0 0 1 1 0");
  CheckSays(summary, "Without timings on card");
  CheckSays(DumpOf(folder / "r", {"--show", "calibration"}), "memory_read_gbps 75");
  CheckSays(DumpOf(folder / "r", {"--show", "cut-short"}), "slow matmul 8x64:64x64 took 9 s");
  const std::string failures = DumpOf(folder / "r", {"--show", "failures"});
  CheckSays(failures, "broken compile error matmul 8x64:64x64 log:\n no 'aa'");
  CHECK(failures.find("slow") == std::string::npos);
}

TEST_CASE_METHOD(RegistryFolder, "dump puts conditions in words") {
  const std::pair<const char*, const char*> conditions[] = {
      {"a_type <= 'u8' && b_type>'f16'", "a_type is f16 or bf16, and b_type is bf16"},
      {"c_type == 'f32' || c_type == 'f16' || c_type=='s8'", "c_type is f32, f16 or s8"},
      {"c_type == 'f32' || c_type == 'f16' && m > 1", "c_type is f32 or c_type is f16 and m > 1"},
      {"bias_type < 'f16'", "bias_type is none or f32"},
      {"!is_layout(src, 'abx') && !(m == 1 || math_mode != 'strict')",
       "the layout of src is not abx and not (m == 1 or math_mode is not strict)"},
      {"m > 4 ? c_type == 'f16' : !post_ops", "if m > 4 then c_type is f16, else not post_ops"},
      {"!m + 1 > 0", "!m + 1 > 0"}};
  std::string table = "problem,kernel,time_ns,any_traits,reqs\n";
  for (const auto& condition : conditions) {
    table += fmt::format("matmul --dt=f16 8x8:8x8,k{},5,yes,\"{}\"\n", &condition - conditions,
                         condition.first);
  }
  const std::string text = DumpOf(Import("r", table), {"--show", "kernels"});
  for (const auto& [expression, words] : conditions) CheckSays(text, fmt::format(" {}\n", words));
}

TEST_CASE("dump explains a kernel's name") {
  const std::string registry = PLANREG_SOURCE_DIR "/tests/lib/store/format_1.reg";
  CheckSays(DumpOf(registry), "How to read the name tiled_128x128_k4_v4");
  CheckSays(DumpOf(registry, {"--kernel", "tiled_32x32_k1_v1"}),
            " 32x32 tile_m = 32, tile_n = 32\n k1 split_k = 1\n v1 width = 1\n");
}

TEST_CASE_METHOD(RegistryFolder, "dump and restore carry all that format 2 adds") {
  const std::string registry = TypedRegistry("r");
  const std::string text = DumpOf(registry, {"--show", "all", "--op", "Attn"});
  for (const char* part :
       {"format 2", "attn 3 causal 0; seq 64..256; dtype bf16\n",
        "BLOCK_M EVEN_K precision scale payload", "small active 3 16 true tf32 2.0 'small.cubin'",
        "fails where seq > ", "big cannot run", "small 2.56 us 0.0% 16\n",
        "Note on attn for card\n tuned on Monday"}) {
    CheckSays(text, part);
  }
  for (const Words& options : {Words{"--json"}, {"--json", "--device", "card"}}) {
    Words dump = {"dump", registry};
    dump.insert(dump.end(), options.begin(), options.end());
    RegtoolOutput({"restore", "-o", folder / "copy", folder.Write("d.json", RegtoolOutput(dump))});
    CHECK(HaveSameBytes(registry, folder / "copy"));
  }
}

}  // namespace
}  // namespace planreg::testing
