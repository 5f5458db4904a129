#include "importer/readers/workload.h"

#include <string>
#include <vector>

#include "tests/importer/readers/workload_checks.h"

namespace planreg::testing {
namespace {

using importer::ParseProblems;
using importer::WorkloadDefaults;
using Texts = std::vector<std::string>;

Result<std::vector<importer::WorkloadEntry>> ReadWorkload(const std::string& path,
                                                          const WorkloadDefaults& defaults) {
  const Result<importer::Workload> workload = importer::ReadWorkloadFile(path, {defaults});
  if (!workload.ok()) return workload.status();
  return workload->entries;
}

Texts TextsOf(const std::vector<importer::WorkloadEntry>& entries) {
  Texts texts;
  for (const importer::WorkloadEntry& entry : entries) texts.push_back(entry.text);
  return texts;
}

Texts WorkloadTexts(std::string_view contents, const WorkloadDefaults& defaults = {"ip"}) {
  const TempFolder folder;
  return TextsOf(Value(ReadWorkload(folder.Write("w", contents), defaults)));
}

Status WorkloadStatus(std::string_view contents) {
  const TempFolder folder;
  return ReadWorkload(folder.Write("w", contents), {"ip"}).status();
}

TEST_CASE("options stay in force, and lists multiply") {
  CHECK(WorkloadTexts("--dt=f16,bf16 --mb=1,8 --mode=P,C -v1 ic1oc1\n--dt= --mb=0 ic2oc2\n"
                      "--attr-post-ops=,relu ic3oc3 --reset ic4oc4") ==
        Texts{"ip --dt=f16 mb1ic1oc1", "ip --dt=f16 mb8ic1oc1", "ip --dt=bf16 mb1ic1oc1",
              "ip --dt=bf16 mb8ic1oc1", "ip mb2ic2oc2", "ip mb2ic3oc3",
              "ip --attr-post-ops=relu mb2ic3oc3", "ip mb2ic4oc4"});
}

TEST_CASE("defaults supply what a file leaves out") {
  const WorkloadDefaults defaults = {"ip", "FWD_I", "f16", "1, 8", {"--stag=axb"}, {"softmax"}};
  CHECK(WorkloadTexts("mb5ic1oc1 --mb=3 --cfg=s8 ic2oc2 --reset --mb=0 mb7ic3oc3\n"
                      "matmul 2x3:3x4\nsoftmax n4",
                      defaults) == Texts{"ip --dir=FWD_I --dt=f16 --stag=axb mb1ic1oc1",
                                         "ip --dir=FWD_I --dt=f16 --stag=axb mb8ic1oc1",
                                         "ip --dir=FWD_I --dt=s8 --stag=axb mb3ic2oc2",
                                         "ip --dir=FWD_I --dt=f16 --stag=axb mb7ic3oc3",
                                         "matmul --dt=f16 --stag=axb 2x3:3x4",
                                         "softmax --dt=f16 --stag=axb n4"});
}

TEST_CASE("a line that names its operation stands alone") {
  CHECK(WorkloadTexts("--dt=f16\nIP --dir=BWD_D ic1oc1\nic2oc2") ==
        Texts{"ip --dir=BWD_D mb2ic1oc1", "ip --dt=f16 mb2ic2oc2"});
}

TEST_CASE("a problem's keys may be words of their own") {
  const WorkloadDefaults defaults = {.operation = "attn.v2", .custom_operations = {"Attn.v2"}};
  CheckReads(
      "attn.v2 --dt=f16 Q=8 causal=0 dtype=bf16 n\"a=b*3\" # Why.\n--dt=f16,s8\nwindow=-1 "
      "q=2\nATTN.V2 mode=fast",
      {{3, "attn.v2 --dt=f16 q=8 causal=0 dtype=bf16"},
       {1, "attn.v2 --dt=f16 window=-1 q=2"},
       {1, "attn.v2 --dt=s8 window=-1 q=2"},
       {1, "attn.v2 mode=fast"}},
      {defaults});
  CheckError(WorkloadStatus("gemm M=1 N=2"), StatusCode::kInvalidArgument,
             "unknown operation 'gemm'");
}

TEST_CASE("each driver has its own options") {
  CHECK(WorkloadTexts("--dir=BWD_D ic1oc1 --dt=f16 --matmul 2x3:3x4") ==
        Texts{"ip --dir=BWD_D mb2ic1oc1", "matmul --dt=f16 2x3:3x4"});
}

TEST_CASE("comments, glue and match") {
  CHECK(WorkloadTexts("# ic9oc9\nic1\\\n  oc1n\"a#b\" #ic9oc9\nic2 \\ oc2\n"
                      "--match=keep|ic5 ic3oc3n\"keep\" ic4oc4 ic5oc5 --match= ic6oc6") ==
        Texts{"ip mb2ic1oc1", "ip mb2ic2oc2", "ip mb2ic3oc3", "ip mb2ic5oc5", "ip mb2ic6oc6"});
}

TEST_CASE("entries have names, counts, places and refusals") {
  const TempFolder folder;
  const std::string path = folder.Write("w",
                                        "\xEF\xBB\xBF ic1oc1n\"fc*3\"\t\r\n\r\n"
                                        "--attr-post-ops=tanh\xC2\xA0ic2oc2\ric3oc3");
  const auto entries = Value(ReadWorkload(path, {"ip"}));
  REQUIRE(entries.size() == 3);
  CHECK(entries[0].name == "fc");
  CHECK(entries[0].count == 3);
  CHECK(entries[0].unsupported.ok());
  CHECK(entries[1].text == "ip --attr-post-ops=tanh mb2ic2oc2");
  CheckError(entries[1].unsupported, StatusCode::kUnsupported, "w:3: '--attr-post-ops=tanh'");
  CHECK(entries[2].place == path + ":4");
}

TEST_CASE("includes share state, and are found beside earlier files") {
  const TempFolder folder;
  folder.Write("sub/inner", "ic1oc1 --dt=s8 --batch=sibling");
  folder.Write("sub/sibling", "\nic2oc2");
  const auto entries = Value(ReadWorkload(
      folder.Write("top", "--ip --dt=f16 --batch=sub/inner ic3oc3 --batch=sibling"), {}));
  CHECK(TextsOf(entries) == Texts{"ip --dt=f16 mb2ic1oc1", "ip --dt=s8 mb2ic2oc2",
                                  "ip --dt=s8 mb2ic3oc3", "ip --dt=s8 mb2ic2oc2"});
  CHECK(entries[1].place == folder / "sub/sibling:2");
}

TEST_CASE("bad workloads name the place and the cause") {
  using enum StatusCode;
  CheckError(WorkloadStatus("ic1oc1\nic1zz1"), kInvalidArgument, "w:2: ip 'ic1zz1': unknown key");
  CheckError(WorkloadStatus("\nsoftmax rows4"), kInvalidArgument, "w:2: unknown operation");
  CheckError(WorkloadStatus("ip ic1oc1 --dt=f16"), kInvalidArgument, "w:1: expected a descriptor");
  CheckError(WorkloadStatus("--dtt=f16"), kInvalidArgument, "w:1: unknown option");
  CheckError(WorkloadStatus("--match=( ic1oc1"), kInvalidArgument, "w:1: --match");
  CheckError(WorkloadStatus("# nothing"), kInvalidArgument, "holds no problems");
  CheckError(WorkloadStatus("--batch=absent"), kNotFound, "w:1: cannot find 'absent'");
  CheckError(WorkloadStatus("--batch=./w"), kInvalidArgument, "cycle");
  CheckError(WorkloadStatus({"i\0c\0", 4}), kInvalidArgument, "UTF-8");
  const TempFolder folder;
  CheckError(ReadWorkload(folder / "absent", {}).status(), kNotFound, "absent");
  CheckError(ReadWorkload(folder.path(), {}).status(), kIoError, "directory");
  CheckError(ParseProblems("ic1oc1", {"pool"}).status(), kInvalidArgument, "unknown operation");
}

TEST_CASE("workloads have limits") {
  CheckError(WorkloadStatus("\n" + std::string((1 << 20) + 1, 'a')), StatusCode::kLimitExceeded,
             "w:2: a line");
  const std::string list(200, ',');
  CheckError(WorkloadStatus("--mb=" + list + " --dt=" + list + " --dir=" + list + " ic1oc1"),
             StatusCode::kLimitExceeded, "1000000 problems");
  for (const std::string pattern :
       {"a{9999}{9999}", "(a{,99}){9,99}", "a++++++++++++++++++++++++++++++", "(|)(\\1\\1)*"}) {
    CheckError(WorkloadStatus("--match=" + pattern + " ic1oc1"), StatusCode::kLimitExceeded,
               "w:1: --match");
  }
  CHECK(WorkloadTexts("--match=(ic[0-9]{1,3})+oc.* ic12oc1 ic1234oc1").size() == 1);

  // Each file includes the next twice.
  const TempFolder folder;
  for (int i = 0; i < 40; ++i) {
    const std::string include = "--batch=" + std::to_string(i + 1) + " ";
    folder.Write(std::to_string(i), include + include);
  }
  folder.Write("40", "ic1oc1");
  CheckError(ReadWorkload(folder / "0", {"ip"}).status(), StatusCode::kLimitExceeded, "/31:1");
  CheckError(ReadWorkload(folder / "20", {"ip"}).status(), StatusCode::kLimitExceeded, "10000");
  CHECK(Value(ReadWorkload(folder / "35", {"ip"})).size() == 32);
}

TEST_CASE("benchdnn commands read as they were pasted, each on its own") {
  CheckProblems(ReadCase("logs/benchdnn_commands.txt"),
                {{1, "conv --dir=BWD_D g1ic48iw10oc19ow5kw3sw2pw1"},
                 {1, "conv --dir=BWD_W --stag=axb --dtag=axb mb12ic5ih24oc6oh12kh1sh2ph0"}});
  CheckProblems(ReadCase("logs/benchdnn_repro.txt"),
                {{1, "matmul --stag=acb --attr-post-ops=sum+relu 3x10x41:1x41x4"},
                 {1, "conv --dir=FWD_I mb3ic20ih9oc12kh3ph1"}});
  CheckProblems(ReadCase("logs/shell_quotes.txt"),
                {{1, "matmul --dt=u8:s8:u8 --attr-post-ops=relu 6x192:192x80"}});

  const importer::Workload script = Value(ReadContents(
      "#!/bin/sh\ncd build/tests/benchdnn\nOMP_NUM_THREADS=1 \\\n"
      "  ./benchdnn --ip --mode=P \\\n --dt=f16 --match='a|ic' 'ic1oc1n\"fc*2\"' 2>&1 | tee log\n"
      "benchdnn.exe --ip ic2oc2; \"$DIR/benchdnn\" --matmul --attr-scales=src:host_scalar:2 "
      "2x3:3x4 # Why.\n"
      "./benchdnn --rnn l1t1mb1sic1 && ./benchdnn --pool ic1ih1kh1\n"
      "--ip\nic3oc3\n"));
  CheckProblems(script, {{2, "ip --dt=f16 ic1oc1"},
                         {1, "ip ic2oc2"},
                         {1, "matmul --attr-scales=src:common:2 2x3:3x4"},
                         {1, "ip ic3oc3"}});
  CheckReportHas(script, "skipped 1 rnn, first at ");
  CheckReportHas(script, "skipped other operations: 1 pool");
  CheckReportHas(script, "skipped 1 line that holds no benchdnn command");
}

TEST_CASE("benchdnn's output gives each case once") {
  const std::string failure = "1:FAILED (errors:1 total:8) __REPRO: --conv ic1ih8oc1oh6kh1ph-1\n";
  CheckReads("0:PASSED __REPRO: --conv --dt=f16 ic1ih1oc1kh1\n[   0][DST][0:0:0:0] exp:1 got:2\n" +
                 failure +
                 "====\n= Failed cases summary (--summary=no-failures to disable) =\n====\n" +
                 failure + "tests:2 passed:1 failed:1\ntotal: 0.01s; fill: 0.00s (3%);\n",
             {{1, "conv --dt=f16 ic1ih1oc1kh1"}, {1, "conv ic1ih8oc1oh6kh1ph(-1)"}});
}

TEST_CASE("options after a descriptor do not reach it, and get a warning") {
  const importer::Workload workload = ReadCase("logs/options_after_descriptor.txt");
  CheckProblems(workload, {{1, "matmul 9000x320:320x6"}});
  CheckReportHas(workload, ".txt:1: --stag=ba has no effect on the descriptor before it");
  CHECK(Value(ReadContents("--ip ic1oc1 --dt=f16 ic2oc2 --mode=P\n--dt=s8\n")).report.empty());
}

TEST_CASE("a file in no known format is told so, with the known ones") {
  const Status status = importer::ReadWorkloadFile(CasePath("logs/cudnn_api.log"), {}).status();
  CheckError(status, StatusCode::kInvalidArgument,
             "cudnn_api.log: this file is in no known format");
  CheckError(status, StatusCode::kInvalidArgument, "MIOpenDriver commands");
  for (const std::string_view text :
       {"[\n{\"cat\": 1}]", "rocblas-bench -f gemm -m 1", "2024-01-05 12:00 INFO start"}) {
    CheckError(WorkloadStatus(text), StatusCode::kInvalidArgument, "no known format");
  }
  CheckError(WorkloadStatus({"PK\0\0", 4}), StatusCode::kInvalidArgument, "an ONNX model");
  CheckError(WorkloadStatus("My layers\nic1oc1"), StatusCode::kInvalidArgument,
             "w:1: unknown operation");
}

TEST_CASE("colour codes around the lines of a list or a command do no harm") {
  const TempFolder folder;
  const std::string path = folder.Write(
      "w",
      "\x1b[32m# Two layers\x1b[0m\nip mb1ic1oc1\n\x1b[1;31m$ benchdnn --ip mb2ic3oc4\x1b[0m\n");
  CHECK(TextsOf(Value(ReadWorkload(path, {}))) == Texts{"ip mb1ic1oc1", "ip mb2ic3oc4"});
}

TEST_CASE("a workload streams, and stops at its visitor's failure") {
  const TempFolder folder;
  const importer::Workload workload = Value(
      importer::OpenWorkloadFile(folder.Write("w", "--ip --mb=1,2 ic1oc1 ic2oc2 ic3zz3"), {}));
  CHECK(workload.entries.empty());
  Texts seen;
  const Status status = workload.stream([&](const importer::WorkloadEntry& entry) {
    seen.push_back(entry.text);
    return seen.size() < 3 ? Status() : Status(StatusCode::kInterrupted, "enough");
  });
  CHECK(status.code() == StatusCode::kInterrupted);
  CHECK(seen == Texts{"ip mb1ic1oc1", "ip mb2ic1oc1", "ip mb1ic2oc2"});
}

TEST_CASE("an argument is a workload of one line") {
  CHECK(TextsOf(Value(ParseProblems("conv --dir=FWD_I,BWD_D ic1iw1oc1kw1", {}))) ==
        Texts{"conv --dir=FWD_I mb2ic1iw1oc1ow1kw1", "conv --dir=BWD_D mb2ic1iw1oc1ow1kw1"});
  CHECK(TextsOf(Value(ParseProblems("2x3:3x4", {"matmul"}))) == Texts{"matmul 2x3:3x4"});
  CheckError(ParseProblems(" ", {}).status(), StatusCode::kInvalidArgument, "no problems");
}

TEST_CASE("benchdnn's shape lists read, and print as text that reads back", "[shared]") {
  for (const std::string operation : {"conv", "deconv", "ip", "matmul"}) {
    const auto folder = SharedData("benchdnn/" + operation);
    if (!folder) return;
    for (const auto& file : std::filesystem::directory_iterator(*folder)) {
      for (const auto& entry : Value(ReadWorkload(file.path(), {operation}))) {
        CAPTURE(entry.place);
        RequireOk(entry.unsupported);
        const Problem again = Value(Problem::Parse(entry.text));
        REQUIRE(again.SameKey(entry.problem));
        REQUIRE(again.ToString() == entry.text);
      }
    }
  }
}

}  // namespace
}  // namespace planreg::testing
