#include <fmt/core.h>

#include <cstring>
#include <sstream>

#include "importer/readers/text/text_file.h"
#include "tests/importer/readers/workload_checks.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

constexpr const char* kLoggedCall =
    "onednn_verbose,exec,cpu,inner_product,gemm,forward_inference,src_f32::blocked:ab:f0 "
    "wei_f32::blocked:ab:f0 dst_f32::blocked:ab:f0,,,mb8ic20oc10,0.25";
constexpr const char* kLoggedProblem = "ip --dir=FWD_I --stag=ab --dtag=ab mb8ic20oc10";

// Each {0} stands for the logged call.
std::string LogOf(std::string_view pattern) {
  return fmt::format(fmt::runtime(pattern), kLoggedCall);
}

Finished ShowPipedProblems(const std::string& producer) {
  return Process({"sh", "-c", producer + " | \"$0\" problem --json --workload /dev/stdin",
                  ProgramPath("regtool"), kLoggedCall})
      .Wait();
}

TEST_CASE("lines are the same wherever a block ends") {
  for (size_t size = (1 << 16) - 4; size < (1 << 16) + 2; ++size) {
    const std::vector<std::string> expected = {std::string(size, 'a'), "b", "", "c", "d"};
    std::istringstream text(expected[0] + "\r\nb\r\rc\nd");
    importer::TextReader reader(text, "t", 0);
    std::vector<std::string> lines;
    while (const auto line = reader.NextLine()) lines.emplace_back(*line);
    CHECK((lines == expected));
  }
}

TEST_CASE("records are found among other output") {
  const importer::Workload workload = Value(
      ReadContents("ONEDNN_VERBOSE=1 ./train > onednn_verbose.log\nthen run MIOpenDriver on it\n" +
                   LogOf("[rank 0] {0}\n 50%|###   |\r{0}\n#12 3.4 {0}{0}\n\n# {0}\n") +
                   std::string(3 << 20, '\0') +
                   LogOf("{0}\nonednn_verbose,create:cache_miss,cpu,matmul\n"
                         "onednn_verbose,exec,cpu,softmax,jit,undef,,,,2x8,1\n")));
  CheckProblems(workload, {{5, kLoggedProblem}});
  CHECK(workload.entries[0].place.ends_with("w:3"));
  CheckReportHas(workload, "(ONEDNN_VERBOSE) holds 5 problems, 1 different");
  CheckReportHas(workload, "skipped other operations: 1 softmax");
  CheckReportHas(workload, "skipped 5 lines that record no call");
}

TEST_CASE("logs read the same as people save them") {
  CheckReads(LogOf("\xEF\xBB\xBF{0}\r\n\r\n  {0}  \r\n\"{0}\"\r{0}"), {{4, kLoggedProblem}});
  CheckReads(LogOf("    120 {0}\n      3 {0}\n     7\t{0}\n12:{0}\n"), {{125, kLoggedProblem}});
  CheckReads(
      std::string("\x1b[01;31m\x1b[Konednn_verbose\x1b[m\x1b[K") + std::strchr(kLoggedCall, ','),
      {{1, kLoggedProblem}});
  for (const std::string_view separator : {";", "\t", "\",\"", " , "}) {
    std::string text;
    for (const char c : LogOf("{0}\nGemmTunableOp_float_NN,nn_2_3_4,Default,1\n")) {
      text += c == ',' ? separator : std::string_view(&c, 1);
    }
    CheckReads("A title\n" + text,
               {{1, kLoggedProblem}, {1, "matmul --stag=ab --wtag=ab --dtag=ab 3x4:4x2"}});
  }
}

TEST_CASE("a batch file that quotes a log in comments stays a batch file") {
  const importer::Workload workload =
      Value(ReadContents(LogOf("#{0}\nip mb1ic2oc3  # From MIOpenDriver conv -n 1\n")));
  CheckProblems(workload, {{1, "ip mb1ic2oc3"}});
  CHECK(workload.report.empty());
}

TEST_CASE("--mb applies to a log, and --dt is said not to") {
  const importer::Workload workload =
      Value(ReadContents(LogOf("{0}\n{0}\n"), {{.types = "f16", .batches = "1, 32"}}));
  CheckProblems(workload, {{2, "ip --dir=FWD_I --stag=ab --dtag=ab mb1ic20oc10"},
                           {2, "ip --dir=FWD_I --stag=ab --dtag=ab mb32ic20oc10"}});
  CheckReportHas(workload, "--dt do not apply");
  CheckError(ReadContents(kLoggedCall, {{.batches = "many"}}).status(),
             StatusCode::kInvalidArgument, "--mb: 'many'");
}

TEST_CASE("endless kinds of damage are pooled, and all counted") {
  std::string log = LogOf("{0}\n");
  for (int i = 0; i < 1000; ++i) {
    log += fmt::format("MIOpenDriver conv --flag{0} 1\nMIOpenDriver op{0} -n 1\n", i);
  }
  const importer::Workload workload = Value(ReadContents(log));
  int64_t skipped_count = 0;
  for (const importer::Skipped& skipped : workload.skipped) skipped_count += skipped.count;
  CHECK(skipped_count == 2000);
  CHECK(workload.report.size() < 30);
}

TEST_CASE("a pipe may hold a log or a batch file", "[regtool]") {
  const Finished log = ShowPipedProblems("printf '%s\\n' \"$1\" 'MIOpenDriver pool -n 1' \"$1\"");
  CHECK(log.status == 0);
  CHECK(log.out.find("\"count\":2") != std::string::npos);
  CHECK(log.err.find("skipped other operations: 1 pool") != std::string::npos);
  const Finished batch = ShowPipedProblems("printf '\\357\\273\\277ip mb1ic2oc3\\r\\nip mb1'");
  CHECK(batch.status == 2);
  CHECK(batch.err.find("/dev/stdin:2: ") != std::string::npos);
}

TEST_CASE("a log streams in bounded memory", "[regtool]") {
  // Half a gigabyte, most of it before the first record and in one line. The shell reads the peak
  // while regtool still waits for the end of the pipe.
  const TempFolder folder;
  const Finished run =
      Process({"sh", "-ec",
               "mkfifo \"$2\"; \"$0\" problem --json --workload \"$2\" & exec 3>\"$2\"\n"
               "head -c 400000000 /dev/zero >&3; yes \"$1\" | head -n 600000 >&3\n"
               "sed -n 's/^VmHWM:\\(.*\\)kB/\\1/p' /proc/$!/status; exec 3>&-; wait $!",
               ProgramPath("regtool"), kLoggedCall, folder / "pipe"})
          .Wait();
  REQUIRE(run.status == 0);
  CHECK(std::stol(run.out) < 200'000);
  CHECK(run.out.find("\"count\":600000") != std::string::npos);
}

}  // namespace
}  // namespace planreg::testing
