#include "importer/readers/timings/timing_table.h"

#include <string>
#include <vector>

#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using importer::TimingTable;

Result<TimingTable> TableOf(std::string_view contents) {
  const TempFolder folder;
  return importer::ReadTimingTable(folder.Write("t.csv", contents));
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
  CHECK(table.parameter_names == std::vector<std::string>{"tile_m", "stages"});
  CHECK(table.ignored_columns == std::vector<std::string>{"power"});
  REQUIRE(table.kernels.size() == 2);
  CHECK((table.kernels[0].parameters == std::vector<std::optional<double>>{64, 2}));
  CHECK((table.kernels[1].parameters == std::vector<std::optional<double>>{std::nullopt, 3}));
  CHECK(table.kernels[0].reqs == "max(m, n) > 1");
  CHECK(table.kernels[0].payload == "x\ny");
  CHECK((table.kernels[1].notes == decltype(TimingTable::Kernel::notes){{"arch", "90"}}));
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
    CHECK(table.parameter_names == std::vector<std::string>{"tile_m"});
    CHECK(table.kernels.at(0).name == "a");
    CHECK((table.kernels.at(0).parameters.at(0) == 64));
  }
}

TEST_CASE("unusable times are counted and left out") {
  const TimingTable table =
      Value(TableOfTimes(',', {"5", "0", "-1", "nan", "inf", "", "OOM", "0"}));
  CHECK(TimesOf(table) == std::vector<double>{5});
  CHECK(table.zero_times.count == 2);
  CHECK(table.zero_times.first_place.ends_with("t.csv:3"));
  CHECK(table.negative_times.count == 1);
  CHECK(table.non_numeric_times.count == 4);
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

TEST_CASE("bad tables name the line and the cause") {
  const std::string head = "problem,kernel,time_ns,tile_m\n";
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "found no header"},
      {"title\nproblem,kernel,time_us\n", "t.csv:2: the header has no column time_ns"},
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
  CHECK(table.parameter_names.size() == 7);
}

}  // namespace
}  // namespace planreg::testing
