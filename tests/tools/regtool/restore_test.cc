#include "planreg/writer.h"
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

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
  for (const char* part : {"crash", "m > 1000000", "m >= 1 and m <= 4\n"}) CheckSays(views, part);

  const auto edited = [&](const char* pointer, const nlohmann::json& value) {
    nlohmann::json copy = document;
    copy[nlohmann::json::json_pointer(pointer)] = value;
    return Words{"restore", "-o", folder / "copy", folder.Write("d.json", copy.dump())};
  };
  CheckExits(2, edited("/devices/0/name", 3), "devices[0].name: expected text");
  CheckExits(2, edited("/samples/0/samples/0/kernel", 99), "samples are malformed");
  CheckExits(2, edited("/format_version", 99), "format 99");
  CHECK(HaveSameBytes(registry, folder / "copy"));
  RegtoolOutput(edited("/buckets/0/exact/measured/0/time_ns", 1));
  CheckExits(1, {"verify", folder / "copy"}, "differs from the samples");
}

}  // namespace
}  // namespace planreg::testing
