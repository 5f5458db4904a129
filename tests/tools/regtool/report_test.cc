// `regtool report`, and the other outputs that hold users' names.
#include <fmt/core.h>

#include "importer/tuner/scoring/true_times.h"
#include "planreg/writer.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

Problem ProductOfRows(int rows) {
  return Value(Problem::Parse(fmt::format("matmul {}x100:100x100", rows)));
}

// The page's text, with a bar in place of each run of tags.
std::string TextOfPage(const std::string& page) {
  std::string text;
  bool is_in_tag = false;
  for (const char c : page.substr(page.find("<body>"))) {
    if (c == '<' && !text.ends_with('|')) text += '|';
    if (c != '<' && !is_in_tag && c != '\n') text += c;
    is_in_tag = c == '<' || (is_in_tag && c != '>');
  }
  return text;
}

void CheckShows(const std::string& page, std::initializer_list<std::string_view> parts) {
  const std::string text = TextOfPage(page);
  INFO(text.substr(0, 8000));
  for (const std::string_view part : parts) {
    INFO(part);
    CHECK(text.find(part) != std::string::npos);
  }
  for (const std::string_view number : {"nan", "inf"}) {
    for (const char before : {'\'', '>', ' ', '-'})
      CHECK(page.find(before + std::string(number)) == std::string::npos);
  }
}

struct ReportFolder {
  TempFolder folder;
  Writer writer;
  const std::string registry = folder / "r.planreg";

  // Stated costs make every prediction known: `narrow` takes 10 ns a row and `wide` 2 us.
  // Measured, `narrow` wins at 50 and 100 rows, and `wide` at 150, where the models are wrong.
  void AddCard(const DeviceInfo& device, const std::string& narrow = "narrow") {
    RequireOk(writer.AddDevice(device));
    const auto add = [&](const std::string& name, const std::string& cost,
                         std::initializer_list<double> times_ns) {
      RequireOk(writer.AddKernel(device.name, {.name = name, .stated_cost = {{}, {{"all", cost}}}},
                                 ProductOfRows(1)));
      int rows = 0;
      for (const double time_ns : times_ns)
        RequireOk(writer.AddTiming(device.name, name, ProductOfRows(rows += 50), {time_ns}));
    };
    add(narrow, "10.0 * m", {500, 1000, 2500});
    add("wide", "2000.0", {2000, 4000, 2000});
  }

  std::string Page(std::vector<std::string> more = {}) {
    RequireOk(writer.Publish(registry));
    more.insert(more.begin(), {"report", registry, "-o", folder / "page.html"});
    RegtoolOutput(more);
    return ReadFile(folder / "page.html");
  }
};

TEST_CASE_METHOD(ReportFolder, "The report's figures are those of the timings") {
  AddCard({.name = "card"});
  const std::string workload = folder.Write("net.txt",
                                            "matmul 50x100:100x100_n\"first*3\"\n"
                                            "matmul 400x100:100x100_n\"big\"\n"
                                            "matmul 50x100:100x100_n\"again*3\"\n"
                                            "conv ic1ih1oc1kh1n\"odd\"\n");
  const std::string page = Page({"--workload", workload});
  // Of six predictions one is 40% and one 50% too low.
  CheckShows(page, {"|15.0%|Error of predicted times|mean, in-sample|",
                    "Over 6 timings, the median error is |0.0%|, and nine in ten are within |50.0%",
                    "narrow: measured 2.50 µs, predicted 1.50 µs (-40.0%)"});
  CheckShows(page, {"|narrow|300.0%|2|66.7%|", "|wide|25.0%|1|33.3%|"});
  // The shares are 1, 1 and 0.8, and the picks take 4 us in place of 3.5.
  CheckShows(page, {"150x100:100x100|narrow|2.50 µs|wide|2.00 µs|80.0%|",
                    "models|92.8%|80.0%|80.0%|14.3%|"});
  CheckShows(page, {"|first|matmul 50x100:100x100|narrow|measured|6|500 ns|3.00 µs|60.0%|",
                    "|1|2.00 µs|2.00 µs|40.0%|", "|5.00 µs|The workload&#39;s time|only 2 of",
                    "No answer for 1 problem", "|odd|"});
  // 50 rows are a million operations and 80,000 bytes, in 500 ns.
  CheckShows(page, {"|2 TOP/s|", "|160 GB/s|", "highest rate of bytes that any timing reached"});
  CHECK(Page({"--workload", workload}) == page);
  CHECK(page.find(folder.path()) == std::string::npos);
}

TEST_CASE_METHOD(ReportFolder, "The report opens with the workload, and with what it leaves out") {
  AddCard({.name = "card"});
  RequireOk(writer.AddKernel("card", {.name = "bystander"}));
  RequireOk(writer.AddTiming(
      "card", "narrow",
      Value(Problem::Parse("matmul --stag=ab --wtag=ab --dtag=ab 50x100:100x100")), {500}));
  RequireOk(writer.AddTiming("card", "bystander", Value(Problem::Parse("bnorm mb2ic8ih4")), {700}));
  const std::string log =
      folder.Write("run.log",
                   "onednn_verbose,v1,primitive,exec,cpu,matmul,gemm,undef,src:f32::blocked:ab::f0 "
                   "wei:f32::blocked:ab::f0 dst:f32::blocked:ab::f0,,,50x100:100x100,0.1\n"
                   "onednn_verbose,v1,primitive,exec,cpu,rnn,ref,forward_inference,src_layer:f32::"
                   "blocked:abc::f0,,"
                   "alg:vanilla_lstm,l1t1mb1sic8slc8dhc8dic8,0.1\n"
                   "onednn_verbose,v1,primitive,exec,cpu,eltwise,jit,forward_inference,data:f32::"
                   "blocked:ab::f0,,"
                   "alg:eltwise_relu,50x100,0.1\n");
  const std::string text = TextOfPage(Page({"--workload", log}));
  INFO(text.substr(0, 4000));
  size_t at = 0;
  for (const char* part :
       {"|500 ns|The workload&#39;s time|", "|1 call|Left out of that time|and 1 light one|",
        "What was not costed", "|rnn|1|", "1 eltwise", "The layers that cost most",
        "|2|Kernels|2 active, in 1 bucket|", "Not used by the workload|bnorm forward"}) {
    INFO(part);
    at = text.find(part, at);
    REQUIRE(at != std::string::npos);
  }
  CHECK(text.find("bystander") == std::string::npos);
  CheckShows(Page({"matmul 5000x100:100x100"}), {"|Nothing|Left out of that time|"});
}

TEST_CASE_METHOD(ReportFolder, "The report says where its true times and ceilings come from") {
  AddCard({.name = "card", .calibration = {{"memory_read_gbps", 75}}});
  CheckShows(Page(), {"|75 GB/s|", "calibration", "fitted to these very timings", "no workload"});
  std::string table =
      "problem,kernel,time_ns\n"
      "matmul 20x100:100x100,narrow,400\nmatmul 20x100:100x100,wide,2000\n";
  CheckShows(Page({"--timings", folder.Write("new.csv", table)}),
             {"|25.0%|Error of predicted times|mean, held out|", "none of its 1 problem",
              "Every pick was the fastest"});
  table += "matmul 50x100:100x100,narrow,500\n";
  CheckShows(Page({"--timings", folder.Write("new.csv", table)}),
             {"partly in-sample", "1 of its 2 problems"});
}

TEST_CASE_METHOD(ReportFolder, "Names stay text in the report") {
  const std::string name = "</title><script>alert('x')</script>&lt;\"{}\x1b\xff\xe2\x80\xae";
  AddCard({.name = name, .vendor = "<img src=x>", .driver = "<!--"}, name);
  AddCard({.name = std::string(100'000, 'w')});
  const std::string page = Page({"--workload", folder.Write("<u>'.txt",
                                                            "matmul 50x100:100x100_n\"<iframe>\"\n"
                                                            "conv ic1ih1oc1kh1n\"<embed>\"\n")});
  CheckShows(page, {"|&lt;/title&gt;&lt;script&gt;alert(&#39;x&#39;)&lt;/script&gt;&amp;lt;&quot;{}"
                    "\\x1b\\xff\\u202e|",
                    "&lt;u&gt;&#39;.txt", "|&lt;iframe&gt;|", "|&lt;embed&gt;|", "www…"});
  for (const std::string_view part :
       {"<script", "<img", "<!--", "<u>", "<iframe", "<embed", "\xff", "url(", "://"}) {
    INFO(part);
    CHECK(page.find(part) == std::string::npos);
  }
  CHECK(page.size() < 50'000);
}

TEST_CASE_METHOD(ReportFolder, "The report takes registries with little in them") {
  CheckShows(Page(), {"The registry is empty"});
  RequireOk(writer.AddDevice({.name = "card"}));
  CheckShows(Page({"matmul 1x1:1x1"}), {"This device has no kernels"});
  RequireOk(writer.AddKernel("card", {.name = "stated", .stated_cost = {{}, {{"all", "1000.0"}}}},
                             ProductOfRows(1)));
  CheckShows(Page(), {"no timings to compare", "No problem was timed", "cannot be judged"});
  CheckShows(Page({"matmul 50x100:100x100"}),
             {"|1 TOP/s|", "highest speed predicted", "the workload&#39;s picks"});
}

TEST_CASE_METHOD(ReportFolder, "The report maps batch norms and custom operations") {
  RequireOk(writer.AddDevice({.name = "card"}));
  RequireOk(writer.AddKernel("card", {.name = "only"}));
  const auto time = [&](std::string_view problem) {
    RequireOk(writer.AddTiming("card", "only", Value(Problem::Parse(problem)), {700}));
  };
  time("norm rows8cols64heads2");
  time("norm rows80cols64heads4");
  CheckShows(Page({"norm rows9cols64heads2"}),
             {"|Time of the winner|", "Custom operations are left out"});
  CheckShows(Page(), {"|Dimension rows|Dimension heads|", "only one kernel was timed"});
  time("attn seq=8 window=-1 causal=0");
  time("attn seq=80 window=4 causal=1");
  CheckShows(Page({"attn seq=9 window=0 causal=0"}), {"|Dimension seq|Time of the winner|"});
  time("bnorm mb2ic8ih4");
  CheckShows(Page(), {"|Values in a channel|Channels|", "elementwise"});
  // Of 700,000 operations in 700 ns, four in five are on padding.
  time("conv mb1ic70iw1oc1000ow1kw5pw2");
  CheckShows(Page(), {"|200 GOP/s|"});
}

TEST_CASE_METHOD(ReportFolder, "The report's size is bounded") {
  for (int i = 0; i < 10; ++i) AddCard({.name = fmt::format("card{}", i)});
  for (int rows = 200; rows < 2200; ++rows) {
    RequireOk(writer.AddTiming("card0", "narrow", ProductOfRows(rows), {10.0 * rows}));
    RequireOk(writer.AddTiming("card0", "wide", ProductOfRows(rows), {2000}));
  }
  const std::string page = Page();
  CheckShows(page, {"|card7|", "left out 2 more devices", "Over 4,006 timings", "187 of 4,006 dots",
                    "(-50.0%)"});
  CHECK(page.size() < 250'000);
  CHECK(Page({"--device", "card9"}).find("card9") != std::string::npos);
}

TEST_CASE_METHOD(ReportFolder, "No output replaces an input") {
  AddCard({.name = "card"});
  RequireOk(writer.Publish(registry));
  const std::string included = folder.Write("shapes", "matmul 50x100:100x100\n");
  const std::string workload = folder.Write("net.txt", "--batch=shapes\n");
  const std::string table =
      folder.Write("t.csv", "problem,kernel,time_ns\nmatmul 1x1:1x1,wide,5\n");
  std::filesystem::create_symlink(registry, folder / "link");
  const auto check_refuses = [](std::vector<std::string> arguments, const std::string& output) {
    const std::string before = ReadFile(output);
    arguments.push_back(output);
    const Finished run = Regtool(arguments);
    CHECK(run.status == 2);
    CHECK(run.err.find("would replace the input") != std::string::npos);
    CHECK(ReadFile(output) == before);
  };
  for (const std::string& output : {registry, folder / "link", workload, included, table})
    check_refuses({"report", registry, "--workload", workload, "--timings", table, "-o"}, output);
  for (const std::string& output : {registry, workload}) {
    check_refuses({"query", registry, "--workload", workload, "--miss-log"}, output);
    check_refuses({"eval", registry, "--workload", workload, "--save-timings"}, output);
  }
}

TEST_CASE("Saved timings hold no formula, and read back unchanged") {
  importer::TrueTimes truth{ProductOfRows(8)};
  for (const char* name : {"=1+1", "+a", "-b", "@c", "'=d", "'e", "f,\"g\"", "h\n=i", "#j"})
    truth.times_ns[name] = 100;
  const std::string table = importer::ToTimingTable({&truth, 1});
  for (const std::string_view cell : {R"(,"'=1+1",)", R"(,"'+a",)", R"(,"'-b",)", R"(,"'@c",)",
                                      R"(,"''=d",)", R"(,"'e",)", R"(,"f,""g""",)"}) {
    INFO(table << cell);
    CHECK(table.find(cell) != std::string::npos);
  }
  const TempFolder folder;
  const auto read =
      importer::TrueTimesOf(Value(importer::ReadTimingTable(folder.Write("t.csv", table))));
  REQUIRE(read.size() == 1);
  CHECK(read[0].times_ns == truth.times_ns);
}

TEST_CASE_METHOD(ReportFolder, "A dump that PowerShell saved restores") {
  AddCard({.name = "card"});
  RequireOk(writer.Publish(registry));
  std::string wide = "\xFF\xFE";
  for (const char c : RegtoolOutput({"dump", registry, "--json"})) wide += {c, '\0'};
  RegtoolOutput({"restore", "-o", folder / "copy", folder.Write("dump.json", wide)});
  CHECK(ReadFile(folder / "copy") == ReadFile(registry));
}

TEST_CASE("Every command's help has an example of it") {
  const std::string help = RegtoolOutput({"--help"});
  int commands = 0;
  for (size_t at = help.find("Subcommands:"); (at = help.find("\n  ", at + 1)) != help.npos;) {
    const std::string name = help.substr(at + 3, help.find(' ', at + 3) - at - 3);
    if (name.empty()) continue;
    ++commands;
    INFO(name);
    CHECK(RegtoolOutput({name, "--help"}).find("Example:\n  regtool " + name) != help.npos);
  }
  CHECK(commands >= 16);
}

}  // namespace
}  // namespace planreg::testing
