#include "importer/tuner/search/training_set.h"

#include <map>
#include <set>

#include "importer/tuner/manifests/space.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

TEST_CASE(
    "Each batch-norm family is trained on images in its own layout, small and large, with and "
    "without sums") {
  using testing::Value;
  const DeviceInfo device = {"gpu", "", "", true, 132, 1024, 48 << 10, uint64_t{1} << 34};
  const std::vector<FamilyDefinition> families = Value(LoadBuiltInFamilies());
  const std::string tag = GENERATE("abx", "axb");
  const std::string direction = GENERATE("FWD_D", "BWD_DW");
  const WeightedProblem wanted{
      Value(Problem::Parse("bnorm --dir=" + direction + " --tag=" + tag + " --flags=CH ic8ih4"))};
  const Target target = MakeTargets({&wanted, 1}).back();

  const testing::TempFolder folder;
  KernelTable table(device, target.likes[0], folder / "draft");
  for (const FamilyDefinition& family : families) {
    if (!family.Serves(target.likes[0])) continue;
    for (const ParameterValues& values : Value(Enumerate(family.presets)))
      Value(table.Add(family, values));
  }
  testing::RequireOk(table.Refresh());
  ProblemSource source(&families[0], LimitsFor(device, uint64_t{1} << 36), 1);

  std::map<std::string, int> small, large, without_sums;
  for (const TrainingProblem& entry : ChooseTrainingSet(target, &table, &source)) {
    std::set<std::string> fitting;
    for (const Prediction& fit : table.Rank(*entry.problem))
      fitting.insert(fit.kernel->family->spec.name);
    for (const std::string& name : fitting) {
      if (entry.problem->traits().batch_norm.given_statistics) {
        ++without_sums[name];
        continue;
      }
      small[name] += entry.problem->ByteCount() < 1e7;
      large[name] += entry.problem->ByteCount() > 1e8;
    }
  }
  for (const char* name :
       {"bnorm_fused_abx", "bnorm_fused_axb", "bnorm_split_abx", "bnorm_split_axb"}) {
    INFO(name << ", with " << tag << " first");
    CHECK(small[name] >= 40);
    CHECK(large[name] >= 40);
  }
  CHECK(without_sums["bnorm_split_abx"] >= 100);
  CHECK(without_sums["bnorm_split_axb"] >= 100);
}

}  // namespace
}  // namespace planreg::importer
