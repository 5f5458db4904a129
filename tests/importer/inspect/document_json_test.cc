#include "importer/inspect/document_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "importer/writer/document.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

// What the first release's `dump --json` printed for tests/lib/store/format_1.reg.
std::string ReleasedDump() {
  return ReadFile(PLANREG_SOURCE_DIR "/tests/importer/inspect/format_1.json");
}

Result<schema::DocumentT> ReadEdited(const char* pointer, const nlohmann::json& value) {
  nlohmann::json document = nlohmann::json::parse(ReleasedDump());
  document[nlohmann::json::json_pointer(pointer)] = value;
  return importer::DocumentFromJson(document.dump());
}

TEST_CASE("A dump of the first release restores to the registry that it described") {
  const TempFolder folder;
  RequireOk(
      internal::PublishDocument(Value(importer::DocumentFromJson(ReleasedDump())), folder / "r"));
  const auto dump = [](const std::string& path) {
    return importer::DocumentToJson(
        internal::ReadDocument(RegistryAccess::Of(Value(Registry::Open(path)))));
  };
  CHECK((dump(folder / "r") == dump(PLANREG_SOURCE_DIR "/tests/lib/store/format_1.reg")));
}

TEST_CASE("A field that a dump lacks takes its default") {
  const schema::DocumentT document = Value(
      ReadEdited("/buckets/0/groups/0", {{"family", "f"}, {"descriptors", {{{"name", "only"}}}}}));
  const schema::GroupT& group = *document.buckets[0]->groups[0];
  CHECK(group.held_out_error == -1);
  CHECK(!group.residual);
  CHECK(group.descriptors.at(0)->name == "only");
  CHECK(group.descriptors.at(0)->deterministic);
  CHECK(group.descriptors.at(0)->timed_like.empty());
}

TEST_CASE("Numbers and text that JSON cannot hold survive a dump") {
  schema::DocumentT document;
  auto& device = *document.devices.emplace_back(std::make_unique<schema::DeviceT>());
  device.name = std::string("\xff\"\n\0", 4);
  device.max_buffer_bytes = ~uint64_t{0};
  for (const double launch_ns : {-0.0, 1e-310, 0.1, 1e22, HUGE_VAL, -HUGE_VAL}) {
    device.launch_ns = launch_ns;
    const std::string text = importer::DocumentToJson(document);
    CHECK(importer::DocumentToJson(Value(importer::DocumentFromJson(text))) == text);
  }
  CHECK(Value(importer::DocumentFromJson(importer::DocumentToJson(document))).devices[0]->name ==
        device.name);
}

TEST_CASE("A faulty dump is refused with the path of the fault") {
  const auto check = [](const Result<schema::DocumentT>& result, std::string_view part) {
    CheckError(result.status(), StatusCode::kInvalidArgument, part);
  };
  check(ReadEdited("/devices/0/name", 3), "document.devices[0].name: expected text");
  for (const nlohmann::json& value : nlohmann::json{256, -1, 1.5, "x", true, {1}})
    check(ReadEdited("/buckets/0/name/a_bits", value), "a_bits: expected an integer from 0 to 255");
  check(ReadEdited("/buckets/0/colour", 1), "unknown field 'colour'");
  check(ReadEdited("/buckets/0/groups/0", nullptr), "groups[0]: expected an object");
  check(ReadEdited("/buckets/0/groups/0/held_out_error", 1e39), "too large");
  check(ReadEdited("/buckets/0/groups/0/descriptors/0/state", "Idle"), "unknown word 'Idle'");
  check(ReadEdited("/samples/0/samples/0", {{"problem", 0}}), "the field kernel is missing");
  check(importer::DocumentFromJson(R"({"format_version": 1})"), "the field devices is missing");
  check(importer::DocumentFromJson(ReleasedDump().substr(0, 500)), "not the output of dump");
  check(importer::DocumentFromJson(R"({"format_version":)" + std::string(100'000, '[') +
                                   std::string(100'000, ']') + "}"),
        "expected an integer");
  CheckError(ReadEdited("/format_version", 99).status(), StatusCode::kNewerFormat, "format 99");
}

}  // namespace
}  // namespace planreg::testing
