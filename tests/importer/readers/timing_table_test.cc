#include "importer/readers/timings/timing_table.h"

#include <string>
#include <vector>

#include "lib/problem/words.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using importer::TimingTable;

using Parameters = decltype(ExternalKernel::typed_parameters);

Result<TimingTable> TableOf(std::string_view contents, const importer::TableKeys& keys = {}) {
  const TempFolder folder;
  return importer::ReadTimingTable(folder.Write("t.csv", contents), keys);
}

// A table with one row for each cell.
Result<TimingTable> TableOfTimes(char delimiter, const std::vector<std::string>& cells) {
  std::string text = std::string("problem") + delimiter + "kernel" + delimiter + "time_ns\n";
  for (const std::string& cell : cells) {
    text += std::string("ip ic1oc1") + delimiter + "a" + delimiter + '"' + cell + "\"\n";
  }
  return TableOf(text);
}

std::vector<double> TimesOf(const TimingTable& table) {
  std::vector<double> times;
  times.reserve(table.rows.size());
  for (const TimingTable::Row& row : table.rows) times.push_back(row.time_ns);
  return times;
}

TEST_CASE("a table gives problems, kernels and rows") {
  const TimingTable table =
      Value(TableOf("problem,kernel,time_ns,tile_m,stages,reqs,payload,arch,power,unused\n"
                    "ip ic4oc4,a,10,64,2,\"max(m, n) > 1\",\"x\ny\",sm90,300\n"
                    "ip --dir=FWD_B oc4ic4mb2n\"fc\",b,20.5,n/a,3,,,90,300\n"
                    "ip ic8oc4,a,1e3,64.0,,,,sm90,310\n"));
  REQUIRE(table.problems.size() == 2);
  CHECK(table.problems[1].ToString() == "ip mb2ic8oc4");
  CHECK(TimesOf(table) == std::vector<double>{10, 20.5, 1000});
  CHECK((table.rows[1].problem == 0 && table.rows[1].kernel == 1));
  CHECK((table.rows[2].problem == 1 && table.rows[2].kernel == 0));
  REQUIRE(table.warnings.size() == 2);
  CHECK_THAT(table.warnings[0],
             ContainsSubstring("t.csv:2: arch is 'sm90', which is kept as text"));
  CHECK_THAT(table.warnings[1], ContainsSubstring("ignored power"));
  REQUIRE(table.kernels.size() == 2);
  CHECK(
      (table.kernels[0].typed_parameters ==
       Parameters{{"tile_m", int64_t{64}}, {"stages", int64_t{2}}, {"arch", std::string("sm90")}}));
  CHECK((table.kernels[1].typed_parameters ==
         Parameters{{"stages", int64_t{3}}, {"arch", int64_t{90}}}));
  CHECK(table.kernels[0].reqs == std::vector<std::string>{"max(m, n) > 1"});
  CHECK(table.kernels[0].payload == "x\ny");
}

TEST_CASE("a table reads the same however it was saved") {
  for (const std::string_view text : {
           "\xEF\xBB\xBFProblem,KERNEL,Time (ns),Tile-M\r\n\r\nip ic4oc4 , a ,\"1500.5\", 64\r\n",
           "Timings, \"March\n\nsep=;\ntile_m;time_ns;kernel;problem;;\n;;;;\n64;1500,5;a;ip "
           "ic4oc4;;",
           "problem\tnote\tkernel\ttime_ns\ttile_m\r# run 2\rip ic4oc4\t\ta\t1,500.5\t64\r",
           ",problem,kernel,time_ns,tile_m\n0,ip "
           "ic4oc4,a,1500.5,64\n,problem,kernel,time_ns,tile_m",
       }) {
    CAPTURE(text);
    const TimingTable table = Value(TableOf(text));
    CHECK(TimesOf(table) == std::vector<double>{1500.5});
    CHECK(table.kernels.at(0).name == "a");
    REQUIRE(table.kernels[0].typed_parameters.size() == 1);
    CHECK(internal::LowerCase(table.kernels[0].typed_parameters[0].first) == "tile_m");
    CHECK(std::get<int64_t>(table.kernels[0].typed_parameters[0].second) == 64);
  }
}

TEST_CASE("unusable times are counted and left out") {
  const TimingTable table =
      Value(TableOfTimes(',', {"5", "0", "-1", "nan", "inf", "", "OOM", "0"}));
  CHECK(TimesOf(table) == std::vector<double>{5});
  CHECK(table.zero_times.count == 2);
  CHECK(table.zero_times.first_place.ends_with("t.csv:3"));
  CHECK(table.negative_times.count == 1);
  CHECK(table.non_numeric_times.count == 3);
  CHECK(table.failures.size() == 1);
  CHECK(table.non_numeric_times.first_place.ends_with("t.csv:5"));
}

TEST_CASE("a row of units and a code fence are counted as rows without a time") {
  const TimingTable table =
      Value(TableOf("```\nproblem,kernel,time_ns\n,,ns\nip ic1oc1,a,5\n```\n"));
  CHECK(TimesOf(table) == std::vector<double>{5});
  CHECK(table.non_numeric_times.count == 2);
}

TEST_CASE("decimal marks are never guessed") {
  using Times = std::vector<double>;
  CHECK(TimesOf(Value(TableOfTimes(';', {"4,760", "1.234,5"}))) == Times{4.76, 1234.5});
  CHECK(TimesOf(Value(TableOfTimes(';', {"4.760", "2,5", "4 760"}))) == Times{4760, 2.5, 4760});
  CHECK(TimesOf(Value(TableOfTimes(',', {"4,760", "1,234,567"}))) == Times{4760, 1234567});
  CHECK(TimesOf(Value(TableOfTimes(',', {"4.760"}))) == Times{4.76});
  CheckError(TableOfTimes(';', {"9", "4,760"}).status(), StatusCode::kInvalidArgument,
             "t.csv:3: '4,760' may mean 4760 or 4.76");
  CheckError(TableOfTimes(';', {"4.760"}).status(), StatusCode::kInvalidArgument, "may mean");
}

TEST_CASE("the reading of a decimal mark is recorded, with the line that decided it") {
  const auto comma = Value(TableOfTimes(',', {"4.760", "9.100", "12,5"}))
                         .decimal_choice.value_or(importer::DecimalChoice());
  CHECK((comma.mark == ',' && comma.line == 2 && comma.number == 4760 && comma.deciding_line == 4));
  const auto point =
      Value(TableOfTimes(',', {"7", "4.760"})).decimal_choice.value_or(importer::DecimalChoice());
  CHECK((point.mark == '.' && point.line == 3 && point.deciding_line == 0));
  CHECK(!Value(TableOfTimes(',', {"4.76"})).decimal_choice);
  CheckError(TableOfTimes(',', {"4.760", "1.5", "2,5"}).status(), StatusCode::kInvalidArgument,
             "line 3 has a decimal point and line 4 a decimal comma");
}

TEST_CASE("a table may have a column for each key and parameter") {
  const TimingTable table =
      Value(TableOf(",M,dtype,window,EVEN,BM,act,scale,maxnreg,order,programs,Time (µs)\n"
                    "0,\"4,096\",bf16,-1,True,64,none,2.0,None,\"1,0\",128,1.5\n"
                    "1,0,bf16,-1,TRUE,64.0,none,2,,\"1,0\",,inf\n"
                    "2,0,f16,7,False,32,relu,0.5,96,\"0,1\",8,2\n",
                    {"my.gemm", {"m", "WINDOW", "dtype"}}));
  REQUIRE(table.problems.size() == 3);
  CHECK(table.problems[0].SameKey(Value(Problem::Parse("my.gemm M=4096 window=-1 dtype=bf16"))));
  CHECK(TimesOf(table) == std::vector<double>{1500, 2000});
  CHECK(table.rows[0].programs == 128);
  CHECK((table.failures.at(0).problem == 1 && table.failures[0].kernel == 0));
  REQUIRE(table.kernels.size() == 2);
  CHECK(table.kernels[0].name == "BM=64,EVEN=true,order=1,0,scale=2");
  CHECK((table.kernels[0].typed_parameters == Parameters{{"act", std::string("none")},
                                                         {"BM", int64_t{64}},
                                                         {"EVEN", true},
                                                         {"order", std::string("1,0")},
                                                         {"scale", 2.0}}));
  CHECK(table.kernels[1].typed_parameters.size() == 6);
  CHECK_THAT(table.warnings.at(0), ContainsSubstring("ignored column 1"));
}

TEST_CASE("doubtful columns of such a table get a warning, and bad ones an error") {
  const importer::TableKeys keys = {"gemm", {"M"}};
  std::string text = "M,BM,tflops,time_ms,time_ns\n";
  for (int i = 1; i <= 16; ++i)
    text += std::to_string(i) + ".0,16," + std::to_string(i) + ".5,1,9\n";
  const TimingTable table = Value(TableOf(text, keys));
  CHECK(table.rows[0].time_ns == 9);
  REQUIRE(table.warnings.size() == 3);
  CHECK_THAT(table.warnings[0], ContainsSubstring("t.csv:2: M is '1.0', which is a label"));
  CHECK_THAT(table.warnings[1],
             ContainsSubstring("tflops is '1.5', and has another value in nearly every row"));
  CHECK_THAT(table.warnings[2], ContainsSubstring("ignored time_ms"));
  const TimingTable dirty =
      Value(TableOf("M,BM,size,time_ns\n1,16.0,4 KB,5\n2,32.0,8 KB,5\nTotal,,,10\n", keys));
  REQUIRE(dirty.warnings.size() == 3);
  CHECK_THAT(dirty.warnings[0], ContainsSubstring("t.csv:4: M is 'Total', which is a label"));
  CHECK_THAT(dirty.warnings[1], ContainsSubstring("BM is '16.0', which comes back as a float"));
  CHECK_THAT(dirty.warnings[2], ContainsSubstring("size is '4 KB', which is kept as text"));
  CHECK_THAT(Value(TableOf("M;scale;time_us\n1;0,5;2.5\n", keys)).warnings.at(0),
             ContainsSubstring("scale is '0,5', which is kept as text"));

  const std::pair<std::string_view, std::string_view> cases[] = {
      {"N,BM,time_ms\n", "t.csv:1: the header has no column M"},
      {"M,BM,bm,time_ms\n", "bm twice"},
      {"M,BM,time_ms\n,1,1\n", "t.csv:2: the row has no M"},
      {"M,programs,time_ms\n1,2.5,1\n", "t.csv:2: programs is '2.5'"},
      {"M,BM,time_ms\n1,1,1\nBM,time_ms,M\n", "t.csv:3: this header differs"}};
  for (const auto& [bad, cause] : cases)
    CheckError(TableOf(bad, keys).status(), StatusCode::kInvalidArgument, cause);
  CheckError(TableOf("M,BM,time_ms\n1,1,1\n").status(), StatusCode::kInvalidArgument,
             "give --operation and --keys");
}

TEST_CASE("bad tables name the line and the cause") {
  const std::string head = "problem,kernel,time_ns,tile_m\n";
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "found no header"},
      {"title\nproblem,kernel,time_s\n", "t.csv:2: the header has no column time_ns"},
      {"problem,kernel,time_ns,Kernel\n", "kernel twice"},
      {head + "ip ic4oc4,a,0,1\n", "no row has a positive"},
      {head + "ip ic4oc4,a,1,64\n\nip ic8oc4,a,1,32\n",
       "t.csv:4: tile_m of the kernel 'a' is '32' here, but '64' on line 2"},
      {head + "ip ic4oc4,a,1,big\n", "t.csv:2: tile_m is 'big'"},
      {head + "ip ic4oc4,a,1,5,64\n", "t.csv:2: the row has 5 cells"},
      {head + "ip ic4oc4,,1\n", "t.csv:2: the row has no kernel"},
      {head + "ip ic4,a,1\n", "t.csv:2: ip 'ic4': oc is missing"},
      {head + "\"ip ic4oc4,a,1\nip ic4oc4,a,1\n", "t.csv:2: a quote is never closed"},
      {head + "problem,kernel,tile_m,time_ns\n", "t.csv:2: this header differs"},
  };
  for (const auto& [text, cause] : cases) {
    CAPTURE(text);
    CheckError(TableOf(text).status(), StatusCode::kInvalidArgument, cause);
  }
}

TEST_CASE("the reference timings read whole", "[shared]") {
  const auto path = SharedData("timings/h200_conv_train.csv");
  if (!path) return;
  const TimingTable table = Value(importer::ReadTimingTable(*path));
  CHECK(table.rows.size() + table.zero_times.count + table.negative_times.count == 28023);
  CHECK(table.kernels.at(0).typed_parameters.size() == 7);
}

}  // namespace
}  // namespace planreg::testing
