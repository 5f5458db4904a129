// The commands that work on registry files and need no device.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

using Words = std::vector<std::string>;

std::string RowsProblem(int rows) { return fmt::format("matmul {}x64:64x64", rows); }

// `narrow` wins below 100 rows, `wide` above, and `idle` never.
std::string TwoRegimeTable(double wide_launch_ns = 1900, int wide_stages = 3) {
  std::string table = "problem,kernel,time_ns,stages\n";
  for (const int rows : {8, 16, 32, 64, 200, 400, 800, 1600}) {
    const std::string problem = RowsProblem(rows);
    table += fmt::format("{},narrow,{},1\n", problem, 1000 + 10 * rows);
    table += fmt::format("{},wide,{},{}\n", problem, wide_launch_ns + rows, wide_stages);
    table += fmt::format("{},idle,{},2\n", problem, 9000 + 20 * rows);
  }
  return table;
}

void CheckSays(const std::string& text, std::string_view part) {
  INFO(text);
  INFO(part);
  CHECK(text.find(part) != std::string::npos);
}

void CheckExits(int status, const Words& arguments, std::string_view part) {
  const Finished run = Regtool(arguments);
  INFO(run.err);
  CHECK(run.status == status);
  CheckSays(run.out + run.err, part);
}

nlohmann::json JsonOutputOf(Words arguments) {
  arguments.emplace_back("--json");
  return nlohmann::json::parse(RegtoolOutput(arguments));
}

bool HaveSameBytes(const std::string& a, const std::string& b) {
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

  static nlohmann::json First(const std::string& registry, const std::string& problem,
                              Words more = {}) {
    more.insert(more.begin(), {"query", registry, problem});
    return JsonOutputOf(more)["candidates"][0];
  }
};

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

TEST_CASE_METHOD(RegistryFolder, "Bad input leaves the registry as it was") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string bytes = ReadFile(registry);
  const std::string text = folder.Write("notes.txt", "not a registry");
  const auto import = [&](const std::string& table, const std::string& output) {
    return Words{"import-timings", "-o", output, "--device", "card", folder.Write("t.csv", table)};
  };
  CheckExits(2, import("problem,kernel,time_ns\nmatmul 8x,a,1\n", registry), "t.csv:2");
  CheckExits(2, import("problem,kernel,time_ns,reqs\nmatmul 8x8:8x8,a,1,m >\n", registry),
             "kernel a");
  CheckExits(2, import(TwoRegimeTable(1900, 4), registry), "kernel wide has two different");
  CheckExits(2, import(TwoRegimeTable(), text), "will not be replaced");
  CheckExits(2, import(TwoRegimeTable(), folder / "t.csv"), "would replace the input");
  CheckExits(2, {"merge", "-o", registry, registry, text}, "notes.txt");
  CheckExits(2, {"restore", "-o", registry, text}, "not the output of dump --json");
  CheckExits(2, {"refit", text, "-o", registry}, "notes.txt");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--kernel", "absent"}, "no kernel absent");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--range", "mb=1..2"}, "no variable 'mb'");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--remove"}, "no such pin");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--write-lock", registry}, "will not replace");
  CheckExits(2, {"pin", registry, "--lock", text}, "notes.txt:1");
  CheckExits(1, {"pin", registry, "matmul --bia_dt=f32 8x8:8x8", "--kernel", "wide"},
             "nothing was written");
  CHECK((ReadFile(registry) == bytes));
  CHECK(ReadFile(text) == "not a registry");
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

TEST_CASE_METHOD(RegistryFolder, "No command writes a registry over a foreign file") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string dump = folder.Write("d.json", RegtoolOutput({"dump", registry, "--json"}));
  // The first two pages of a registry are those of any LMDB file.
  for (const std::string& bytes :
       {std::string("mb1ic8ih8oc8kh1\n"), ReadFile(registry).substr(0, 8192)}) {
    const std::string foreign = folder.Write("foreign", bytes);
    for (Words command :
         {Words{"merge", registry},
          {"refit", registry},
          {"restore", dump},
          {"build", "--fresh", "--budget", "1s"},
          {"import-timings", "--fresh", "--device", "card", folder / "table.csv"}}) {
      command.insert(command.end(), {"-o", foreign});
      CheckExits(2, command, "will not be replaced");
    }
    CHECK((ReadFile(foreign) == bytes));
  }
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

TEST_CASE_METHOD(RegistryFolder, "dump stays short, and its filters and views narrow it") {
  std::string table = TwoRegimeTable();
  for (int i = 0; i < 300; ++i)
    table += fmt::format("matmul --dt=f16 8x8:8x8,half{},{},1\n", i, 900 - i);
  const std::string registry = Import("r", table, "Big Card", {"--prune"});
  const std::string summary = RegtoolOutput({"dump", registry});
  CHECK(std::count(summary.begin(), summary.end(), '\n') < 45);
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

TEST_CASE_METHOD(RegistryFolder, "restore rebuilds the bytes that dump described") {
  std::string table = TwoRegimeTable();
  for (int rows = 100; rows < 160; ++rows) {
    table +=
        fmt::format("{},wide,{},3\n", RowsProblem(rows), (1900.1 + rows) * (rows > 130 ? 1.6 : 1));
  }
  const std::string registry = Import("r", table);
  Writer writer = Value(Writer::Open(registry));
  const Problem problem = Value(Problem::Parse(RowsProblem(8)));
  const std::string odd("\xff\"\n\x1b[2J\0", 8);
  RequireOk(writer.AddDevice({.name = "é", .max_buffer_bytes = ~uint64_t{0}, .launch_ns = 0.1}));
  RequireOk(writer.AddKernel("é", {.name = odd,
                                   .parameters = {{"x", -0.0}, {"y", 1e-310}},
                                   .payload = odd,
                                   .deterministic = false}));
  RequireOk(writer.AddTiming("é", odd, problem, {7.038531e-26, 0.25}));
  RequireOk(writer.AddFailure("card", "idle", problem, Failure::kCrash, odd));
  RequireOk(writer.AddExtension("card", "wide", problem, {"huge", "m > 1000000", false}));
  const Range ranges[] = {{"m", 1, 4}};
  RequireOk(writer.SetPin("card", "wide", problem, ranges));
  RequireOk(writer.Publish(registry));

  const std::string dump = RegtoolOutput({"dump", registry, "--json"});
  nlohmann::json document = nlohmann::json::parse(dump);
  REQUIRE(document["buckets"][0]["groups"][0]["residual"].is_object());
  for (const std::string& text : {dump, document.dump(2)}) {
    RegtoolOutput({"restore", "-o", folder / "copy", folder.Write("d.json", text)});
    CHECK(HaveSameBytes(registry, folder / "copy"));
  }
  const std::string views = RegtoolOutput({"dump", registry, "--show", "all"});
  CHECK(views.find('\x1b') == std::string::npos);
  for (const char* part : {"crash", "m > 1000000", "m >= 1 && m <= 4\n"}) CheckSays(views, part);

  const auto edited = [&](const char* pointer, const nlohmann::json& value) {
    nlohmann::json copy = document;
    copy[nlohmann::json::json_pointer(pointer)] = value;
    return Words{"restore", "-o", folder / "copy", folder.Write("d.json", copy.dump())};
  };
  CheckExits(2, edited("/devices/0/name", 3), "devices[0].name: expected text");
  CheckExits(2, edited("/buckets/0/name/a_bits", 256), "from 0 to 255");
  CheckExits(2, edited("/buckets/0/colour", 1), "unknown field");
  CheckExits(2, edited("/buckets/0/groups/0", nullptr), "expected an object");
  CheckExits(2, edited("/samples/0/samples/0/kernel", 99), "samples are malformed");
  CheckExits(2, edited("/format_version", 99), "format 99");
  CHECK(HaveSameBytes(registry, folder / "copy"));
  RegtoolOutput(edited("/buckets/0/exact/measured/0/time_ns", 1));
  CheckExits(1, {"verify", folder / "copy"}, "differs from the samples");
}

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

TEST_CASE_METHOD(RegistryFolder, "A range that normalising makes miss its problem is warned of") {
  const std::string layer = "conv mb8ic64ih56oc64kh1";
  const std::string registry = Import("r", "problem,kernel,time_ns\n" + layer + ",k,100\n");
  CheckExits(0, {"query", registry, layer, "--ban", "k:ih=56"}, "makes ih 1, not 56");
  CheckExits(0, {"pin", registry, layer, "--range", "ih=28..56"}, "the range of ih misses it");
  CHECK(Regtool({"pin", registry, layer, "--range", "mb=8"}).err.find("warning") ==
        std::string::npos);
}

TEST_CASE_METHOD(RegistryFolder, "No page or log replaces a registry or a lock file") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string other = Import("other", TwoRegimeTable());
  const std::string lock = folder / "lock";
  RegtoolOutput({"pin", registry, RowsProblem(8), "--write-lock", lock});
  for (const std::string& victim : {other, lock}) {
    const std::string before = ReadFile(victim);
    CheckExits(2, {"report", registry, "-o", victim}, "will not replace");
    CheckExits(2, {"query", registry, RowsProblem(9), "--miss-log", victim}, "will not replace");
    CheckExits(2, {"eval", registry, RowsProblem(9), "--save-timings", victim}, "will not replace");
    CHECK((ReadFile(victim) == before));
  }
}

TEST_CASE_METHOD(RegistryFolder, "Rewriting a registry follows a link, and keeps its permissions") {
  namespace fs = std::filesystem;
  const std::string registry = Import("r", TwoRegimeTable());
  fs::permissions(registry, fs::perms(0600));
  fs::create_symlink("r", folder / "link");
  RegtoolOutput({"pin", folder / "link", RowsProblem(20), "--kernel", "idle"});
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(First(registry, RowsProblem(20))["kernel"] == "idle");
  CHECK(fs::status(registry).permissions() == fs::perms(0600));
}

TEST_CASE_METHOD(RegistryFolder, "diff does not pass lost kernels for want of problems") {
  const std::string plans = folder.Write(
      "plans",
      "hw=xehpc prop=fwd src=axb:f32 wei=axcb:f32 dst=axb:f32 fma=mad simd=16 regs=128 "
      "iter=ic8oc32ow16 model=010000C8420000003F0000803F000000400000803F\n");
  const auto import_for = [&](const std::string& name, const char* units) {
    RegtoolOutput({"import-onednn", "-o", folder / name, "--eus", units, plans});
    return folder / name;
  };
  CheckExits(2, {"diff", import_for("a", "512"), import_for("b", "448")}, "give --workload");
}

TEST_CASE_METHOD(RegistryFolder, "diff reports changed picks, loss and lost coverage") {
  const std::string before =
      Import("before", TwoRegimeTable() + "matmul --dt=f16 8x8:8x8,half,5,1\n");
  const std::string after = Import("after", TwoRegimeTable(4000));
  CheckExits(0, {"diff", before, before, "--fail-on-change", "--max-loss", "0%"}, "0 changed");
  CheckExits(1, {"diff", before, after}, "1 changed, 1 lost, 0 gained");
  CheckExits(0, {"diff", after, before}, "1 changed, 0 lost, 1 gained");
  CheckExits(1, {"diff", after, before, "--fail-on-change"}, "picks have changed");

  const auto diff = JsonOutputOf({"diff", before, after, RowsProblem(200)});
  CHECK(diff["changes"][0]["old"]["kernel"] == "wide");
  CHECK(diff["changes"][0]["new"]["kernel"] == "narrow");
  CHECK(diff["kernels_removed"] == 1);
  CHECK(diff["predicted_loss"] == 3000.0 / 2100 - 1);
  CheckExits(1, {"diff", before, after, RowsProblem(200), "--max-loss", "42%"}, "+42.86%");
  CheckExits(0, {"diff", before, after, RowsProblem(200), "--max-loss", "43%"}, "+42.86%");
  CheckExits(2, {"diff", before, after, "--max-loss", "0.02"}, "percentage");
}

TEST_CASE_METHOD(RegistryFolder, "eval scores first picks against a table") {
  const std::string registry = Import("r", TwoRegimeTable());
  // The registry picks narrow, wide and wide; the last has no time, and narrow comes next.
  const std::string truth = folder.Write(
      "truth.csv", fmt::format("problem,kernel,time_ns\n{0},narrow,200\n{0},wide,100\n"
                               "{1},narrow,900\n{1},wide,300\n{2},narrow,500\n{2},idle,400\n",
                               RowsProblem(8), RowsProblem(500), RowsProblem(600)));
  const auto score = JsonOutputOf({"eval", registry, "--timings", truth});
  CHECK(score["problems"] == 3);
  CHECK(score["seen"] == 1);
  CHECK(score["untimed_picks"] == 1);
  CHECK(std::abs(score["registry"]["geometric_mean"].get<double>() - std::cbrt(0.5 * 0.8)) < 1e-12);
  CHECK(score["registry"]["worst"] == 0.5);
  CHECK(score["registry"]["time_weighted_loss"] == 0.25);
  CHECK(score["fixed_order"]["worst"] == 0.8);
  CHECK(score["onednn_formula"].is_null());
  CheckExits(1,
             {"eval", registry, "--timings",
              folder.Write("t.csv", "problem,kernel,time_ns\nmatmul 8x8:8x8,x,1\n")},
             "left out");
}

TEST_CASE_METHOD(RegistryFolder, "Models of random convolutions pick well on real networks") {
  const auto train = SharedData("timings/h200_conv_train.csv");
  if (!train) return;
  RegtoolOutput(
      {"import-timings", "-o", folder / "r", "--device", "H200", "--compute-units", "132", *train});
  const auto score = JsonOutputOf(
      {"eval", folder / "r", "--timings", train->parent_path() / "h200_conv_test.csv"});
  CHECK(score["seen"] == 0);
  REQUIRE(score["buckets"].size() == 2);
  for (const auto& bucket : score["buckets"]) {
    const bool is_half = bucket["bucket"] == "conv forward 16-bit";
    CHECK(bucket["registry"]["geometric_mean"] >= (is_half ? 0.985 : 0.993));
    CHECK(bucket["registry"]["tenth_percentile"] >= 0.95);
    CHECK(bucket["registry"]["geometric_mean"] > bucket["onednn_formula"]["geometric_mean"]);
  }
}

}  // namespace
}  // namespace planreg::testing
