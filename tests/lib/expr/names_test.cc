// How expressions find keys, labels and parameters.
#include <cmath>
#include <string_view>

#include "lib/expr/compiler.h"
#include "lib/problem/normal.h"
#include "tests/support/testing.h"

namespace planreg::internal {
namespace {

// With the parameter BLOCK_K = 64, and through a stored program.
Result<double> EvaluateOn(std::string_view problem_text, std::string_view expression) {
  const Problem problem = testing::Value(Problem::Parse(problem_text));
  const std::string signature(RequirementsOf(problem).signature);
  Graph graph;
  Compiler compiler(signature, &graph);
  testing::RequireOk(compiler.Bind("BLOCK_K", graph.Parameter(0, true)));
  testing::RequireOk(compiler.Define("Both", "1"));
  testing::RequireOk(compiler.Define("BOTH", "2"));
  const Result<Value> value = compiler.Compile(expression);
  if (!value.ok()) return value.status();
  const double parameter = 64;
  return testing::Value(Program::Load(*graph.Finish(), signature, 1, 0))
      .EvaluateOne(value->node, {&problem, nullptr, {&parameter, 1}});
}

constexpr std::string_view kKeyed =
    "op K=4096 window=-1 dtype=bf16 mask=None direction=3 src_type=up block_k=5 code=2";

TEST_CASE("expressions read keys and compare labels") {
  const std::pair<std::string_view, double> cases[] = {
      {"K % BLOCK_K == 0", 1},
      {"k + Window", 4095},
      {"BLOCK_K + block_k + key.BLOCK_K", 74},
      {"Both + BOTH", 3},
      {"dtype == 'bf16'", 1},
      {"'bf16' != DTYPE", 0},
      {"dtype == 'BF16' ? 1 : 2", 2},
      {"dtype != 'anything' && k > 0", 1},
      {"mask == 'None' || mask % 2 == 0", 1},
      {"window == 'None' || window % 2 == 0", 0},
      {"code == 'f16'", 1},
      {"direction == 'forward' && key.direction == 3", 1},
      {"src_type == 'f32' && key.src_type == 'up'", 1},
  };
  for (const auto& [expression, value] : cases) {
    CAPTURE(expression);
    CHECK(testing::Value(EvaluateOn(kKeyed, expression)) == value);
  }
  CHECK(testing::Value(EvaluateOn("matmul 2x128:128x3", "K // block_k + M")) == 4);
}

TEST_CASE("a misused name is an error") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"dtype > 1", "'dtype' is a label"},       {"dtype == bf16", "as in dtype == 'bf16'"},
      {"key.flops", "unknown name 'key.flops'"}, {"key.", "unknown name 'key.'"},
      {"both", "could be 'BOTH' or 'Both'"},     {"dtyp == 'bf16'", "unknown name 'dtyp'"},
  };
  for (const auto& [expression, cause] : cases) {
    CAPTURE(expression);
    testing::CheckError(EvaluateOn(kKeyed, expression).status(), StatusCode::kInvalidArgument,
                        cause);
  }
}

}  // namespace
}  // namespace planreg::internal
