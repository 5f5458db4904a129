#include "importer/readers/workload.h"

#include <string>
#include <vector>

#include "tests/support/testing.h"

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
