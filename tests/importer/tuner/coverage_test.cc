#include "importer/readers/workload.h"
#include "importer/tuner/manifests/space.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

std::vector<WorkloadEntry> ReadAllShapeLists(const std::filesystem::path& folder) {
  std::vector<WorkloadEntry> entries;
  for (const std::string operation : {"conv", "deconv", "ip", "matmul"}) {
    for (const auto& file : std::filesystem::directory_iterator(folder / operation)) {
      const auto more =
          testing::Value(
              ReadWorkloadFile(file.path(), {{operation, "FWD_B,BWD_D,BWD_WB", "f32,f16"}}))
              .entries;
      entries.insert(entries.end(), more.begin(), more.end());
    }
  }
  return entries;
}

// A build of any budget has the fallbacks.
TEST_CASE("The fallbacks alone give every problem of benchdnn's lists a plan", "[shared]") {
  const auto folder = testing::SharedData("benchdnn");
  if (!folder) return;
  const std::vector<WorkloadEntry> entries = ReadAllShapeLists(*folder);
  REQUIRE(entries.size() > 5000);
  Writer writer;
  testing::RequireOk(writer.AddDevice({"any", "", "", true, 8, 256, 1 << 15, uint64_t{1} << 40}));
  for (const FamilyDefinition& family : testing::Value(LoadBuiltInFamilies())) {
    if (!family.spec.is_fallback) continue;
    testing::Value(writer.AddFamily(family.spec));
    const ParameterValues values = testing::Value(Enumerate(family.presets))[0];
    for (size_t i = 0; i < entries.size(); i += 101) {
      const Problem& like = entries[i].problem;
      if (!family.Serves(like)) continue;
      const std::string name =
          testing::Value(writer.AddDescriptor("any", like, family.spec.name, values));
      testing::RequireOk(writer.AddTiming("any", name, like, {like.OperationCount(), 0, false}));
    }
  }
  const testing::TempFolder scratch;
  writer.Fit({.with_residual = false});
  testing::RequireOk(writer.Publish(scratch / "plain.planreg"));
  const Selector selector =
      testing::Value(Selector::Create(testing::Value(Registry::Open(scratch / "plain.planreg"))));
  Plan plan;
  for (const WorkloadEntry& entry : entries) {
    INFO(entry.place << ": " << entry.text);
    testing::RequireOk(entry.unsupported);
    Candidate candidate;
    REQUIRE(selector.Select(entry.problem, {&candidate, 1}).ok());
    testing::RequireOk(selector.Resolve(entry.problem, candidate, &plan));
  }
}

}  // namespace
}  // namespace planreg::importer
