// The first byte says what follows: 'm' a manifest, and any other an expression, for the operation
// that a digit from '0' to '4' chooses.
#include <algorithm>
#include <cmath>

#include "importer/tuner/manifests/space.h"
#include "lib/expr/columns.h"
#include "lib/expr/compiler.h"
#include "lib/problem/normal.h"
#include "planreg/writer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/targets.h"

namespace planreg::fuzz {
namespace {

const std::vector<Problem>& ProblemOfEachOperation() {
  static const std::vector<Problem> problems = {
      Expected(Problem::Parse("conv --dir=FWD_I --stag=axb g2mb3ic8ih10oc40kh3sh2ph1")),
      Expected(Problem::Parse("matmul --dt=f16 --attr-post-ops=relu:0.5 3x1000003x96:1x96x7")),
      Expected(Problem::Parse("bnorm --flags=CH mb4ic32ih7")),
      Expected(Problem::Parse("reorder --stag=abcdef --dtag=acdebf 8x64x1x5x5x1")),
      Expected(Problem::Parse("softmax rows64cols1000"))};
  return problems;
}

const DeviceInfo& FuzzedDevice() {
  static const DeviceInfo device{.name = "gpu", .compute_units = 132, .max_threads = 1024};
  return device;
}

// The evaluator of lookups, which takes many descriptors at once, must agree with that of plans.
void CompareEvaluators(const internal::Program& program, uint16_t root, const Problem& problem) {
  using namespace internal;
  const DeviceFacts device = FactsOf(FuzzedDevice());
  constexpr double kParameters[] = {0, 1, -1, 2, 7, 64, -1000, 0x1p31 - 1, 0x1p53 - 1};
  std::vector<Inputs> lanes;
  for (const double& parameter : kParameters) lanes.push_back({nullptr, &device, {&parameter, 1}});

  ScalarProgram scalars;
  scalars.Constant(0);
  ScalarProgram::Importer importer(program, device, &scalars);
  const LaneTable<double> table(program, {&root, 1}, lanes);
  const auto columns = ColumnProgram<double>::Create(program, {&root, 1}, table, &importer);
  if (!IsAccepted(columns.status()) || scalars.overflowed()) return;
  double slots[ScalarProgram::kMaxSlots];
  scalars.Initialize(slots);
  scalars.Run(scalars.MakeSection(columns->scalar_slots()), problem, slots);
  const size_t lane_count = std::min(lanes.size(), columns->max_lanes());
  ColumnProgram<double>::Memory memory;
  columns->Run(slots, 0, lane_count, &memory);
  for (size_t lane = 0; lane < lane_count; ++lane) {
    lanes[lane].problem = &problem;
    const double alone = program.EvaluateOne(root, lanes[lane]);
    const double together = columns->result(memory, 0)[lane];
    Expect(alone == together || (std::isnan(alone) && std::isnan(together)), "evaluators agree");
  }
}

bool FuzzExpression(std::string_view text, const Problem& problem) {
  const std::string signature(internal::RequirementsOf(problem).signature);
  internal::Graph graph;
  internal::Compiler compiler(signature, &graph);
  schema::CurveT ramp;
  ramp.x = {0, 10, 1e6};
  ramp.y = {1, 3, -2};
  Expect(compiler.Bind("p", graph.Parameter(0, true)).ok() &&
             compiler.Define("half", "p / 2").ok() && compiler.DefineTable("ramp", ramp).ok(),
         "names can be defined");
  const Result<internal::Value> root = compiler.Compile(text);
  if (!IsAccepted(root.status()) || graph.overflowed()) return false;
  CompareEvaluators(Expected(internal::Program::Load(*graph.Finish(), signature, 1, 0)), root->node,
                    problem);
  return true;
}

// Whether a string of the manifest might be a path that leaves its folder.
bool MightNameOuterFile(std::string_view manifest) {
  char previous = 0;
  for (const char c : manifest) {
    const bool is_absolute = c == '/' && (previous == '"' || previous == '\'');
    if (is_absolute || c == '\\' || (c == '.' && previous == '.')) return true;
    if (c > ' ') previous = c;
  }
  return false;
}

void BuildAndUse(const importer::FamilyDefinition& family, const Problem& problem) {
  Writer writer;
  Expect(writer.AddDevice(FuzzedDevice()).ok(), "the device can be added");
  Expected(writer.AddFamily(family.spec));
  for (const bool takes_first : {true, false}) {
    importer::ParameterValues values;
    for (const auto& choices : family.presets[0]) {
      values.push_back(takes_first ? choices.front() : choices.back());
    }
    const auto kernel = writer.AddDescriptor("gpu", problem, family.spec.name, values);
    if (IsAccepted(kernel.status())) IsAccepted(writer.AddTiming("gpu", *kernel, problem, {1000}));
  }
  const std::string path = ScratchFolder() / "family.reg";
  if (!IsAccepted(writer.Publish(path))) return;
  UseSelector(Expected(Selector::Create(Expected(Registry::Open(path)), {.cache_bytes = 0})),
              problem);
}

bool FuzzManifest(std::string_view text) {
  if (MightNameOuterFile(text)) return false;
  WriteFileAndPart("family.toml", text);
  const auto families = importer::LoadFamily(ScratchFolder());
  if (!IsAccepted(families.status())) return false;
  for (const importer::FamilyDefinition& family : *families) {
    for (const Problem& problem : ProblemOfEachOperation()) {
      if (family.Serves(problem)) BuildAndUse(family, problem);
    }
  }
  return true;
}

}  // namespace

bool FuzzFamily(std::string_view input) {
  if (input.empty()) return false;
  if (input[0] == 'm') return FuzzManifest(input.substr(1));
  const std::vector<Problem>& problems = ProblemOfEachOperation();
  return FuzzExpression(input.substr(1),
                        problems[static_cast<uint8_t>(input[0] - '0') % problems.size()]);
}

}  // namespace planreg::fuzz
