// What the tests of the commands that need no device share.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/writer.h"
#include "tests/support/process.h"

namespace planreg::testing {

using Words = std::vector<std::string>;

inline std::string RowsProblem(int rows) { return fmt::format("matmul {}x64:64x64", rows); }

// `narrow` wins below 100 rows, `wide` above, and `idle` never.
inline std::string TwoRegimeTable(double wide_launch_ns = 1900, int wide_stages = 3) {
  std::string table = "problem,kernel,time_ns,stages\n";
  for (const int rows : {8, 16, 32, 64, 200, 400, 800, 1600}) {
    const std::string problem = RowsProblem(rows);
    table += fmt::format("{},narrow,{},1\n", problem, 1000 + 10 * rows);
    table += fmt::format("{},wide,{},{}\n", problem, wide_launch_ns + rows, wide_stages);
    table += fmt::format("{},idle,{},2\n", problem, 9000 + 20 * rows);
  }
  return table;
}

inline void CheckSays(const std::string& text, std::string_view part) {
  INFO(text);
  INFO(part);
  CHECK(text.find(part) != std::string::npos);
}

inline void CheckExits(int status, const Words& arguments, std::string_view part) {
  const Finished run = Regtool(arguments);
  INFO(run.err);
  CHECK(run.status == status);
  CheckSays(run.out + run.err, part);
}

inline nlohmann::json JsonOutputOf(Words arguments) {
  arguments.emplace_back("--json");
  return nlohmann::json::parse(RegtoolOutput(arguments));
}

inline bool HaveSameBytes(const std::string& a, const std::string& b) {
  return ReadFile(a) == ReadFile(b);
}

struct RegistryFolder {
  TempFolder folder;

  std::string Import(const std::string& name, const std::string& table,
                     const std::string& device = "card", Words more = {}) const {
    more.insert(more.begin(), {"import-timings", folder.Write("table.csv", table), "-o",
                               folder / name, "--device", device});
    RegtoolOutput(more);
    return folder / name;
  }

  // It needs format 2. `small` wins, and `big` cannot run on the longest sequence.
  std::string TypedRegistry(const std::string& name, const std::string& precision = "tf32") const {
    Writer writer;
    RequireOk(writer.AddDevice({.name = "card"}));
    RequireOk(writer.AddKernel("card", {.name = "small",
                                        .payload = "small.cubin",
                                        .typed_parameters = {{"BLOCK_M", int64_t{16}},
                                                             {"EVEN_K", true},
                                                             {"precision", precision},
                                                             {"scale", 2.0}}}));
    RequireOk(writer.AddKernel("card", {.name = "big",
                                        .payload = std::string("\xff\0", 2),
                                        .typed_parameters = {{"BLOCK_M", int64_t{32}},
                                                             {"EVEN_K", false},
                                                             {"precision", std::string("ieee")},
                                                             {"scale", -0.5}}}));
    for (const int seq : {64, 128, 256}) {
      const Problem problem =
          Value(Problem::Parse(fmt::format("attn seq={} causal=0 dtype=bf16", seq)));
      RequireOk(writer.AddTiming("card", "small", problem,
                                 {.time_ns = 10.0 * seq, .programs = seq / 16}));
      RequireOk(seq < 256 ? writer.AddTiming("card", "big", problem, {20.0 * seq})
                          : writer.AddLocalFailure("card", "big", problem, "out of shared memory"));
    }
    RequireOk(writer.SetNote("card", "attn", "tuned on Monday"));
    RequireOk(writer.Publish(folder / name));
    return folder / name;
  }

  static nlohmann::json First(const std::string& registry, const std::string& problem,
                              Words more = {}) {
    more.insert(more.begin(), {"query", registry, problem});
    return JsonOutputOf(more)["candidates"][0];
  }
};

}  // namespace planreg::testing
