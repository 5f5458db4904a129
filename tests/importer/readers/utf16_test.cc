#include "importer/readers/timings/timing_table.h"
#include "tests/importer/readers/workload_checks.h"

namespace planreg::testing {
namespace {

std::string SavedAsUtf16(std::u16string_view text, bool is_big_endian = false) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
    const auto low = static_cast<char>(unit), high = static_cast<char>(unit >> 8);
    bytes += {is_big_endian ? high : low, is_big_endian ? low : high};
  }
  return bytes;
}

TEST_CASE("Lists and timing tables read the same in UTF-16") {
  for (const bool is_big_endian : {false, true}) {
    const importer::Workload list =
        Value(ReadContents(SavedAsUtf16(u"# é\r\nip mb8ic16oc4n\"層😀*2\"\r\n", is_big_endian)));
    CheckProblems(list, {{2, "ip mb8ic16oc4"}});
    CHECK(list.entries[0].name == "層😀");

    const TempFolder folder;
    const importer::TimingTable table = Value(importer::ReadTimingTable(folder.Write(
        "t.txt",
        SavedAsUtf16(u"problem\tkernel\ttime_ns\r\nip ic1oc1\tµ\t42\r\n", is_big_endian))));
    CHECK(table.kernels.at(0).name == "µ");
    CHECK(table.rows.at(0).time_ns == 42);
  }
}

TEST_CASE("A log in UTF-16 streams, with characters that straddle its blocks") {
  std::u16string log;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 20'000; ++j) log += u"😀";
    log += u"\r\nGemmTunableOp_float_NN,nn_8_4_2\r\n ";
  }
  const importer::Workload clean = Value(ReadContents("GemmTunableOp_float_NN,nn_8_4_2\n"));
  CheckReads(SavedAsUtf16(log), {{3, clean.entries.at(0).text}});
}

TEST_CASE("Damaged UTF-16 is refused") {
  const std::string whole = SavedAsUtf16(u"ip ic1oc12");
  CheckError(ReadContents(whole.substr(0, whole.size() - 1)).status(), StatusCode::kInvalidArgument,
             "cut short");
  CheckError(ReadContents(whole + "\x01\xDC").status(), StatusCode::kInvalidArgument, "damaged");
}

}  // namespace
}  // namespace planreg::testing
