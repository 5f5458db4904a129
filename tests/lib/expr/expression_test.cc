#include <fmt/core.h>

#include <cmath>

#include "lib/base/random.h"
#include "lib/expr/columns.h"
#include "lib/expr/compiler.h"
#include "tests/support/testing.h"

namespace planreg::internal {
namespace {

using testing::CheckError;
using testing::RequireOk;

constexpr size_t kLanes = 19;
constexpr int64_t kSizeM = 1'000'003;
constexpr int64_t kSizeK = 96;
constexpr int64_t kUnits = 132;

int64_t ParameterOf(size_t lane) { return static_cast<int64_t>(lane * lane * lane) - 27; }

// The language as the manual defines it, with integers kept as integers.
struct Plain {
  bool is_integer = true;
  bool is_valid = true;
  int64_t integer = 0;
  double real = 0;

  static Plain Integer(int64_t value) { return {true, std::abs(value) < int64_t{1} << 53, value}; }
  static Plain Real(double value) { return {false, !std::isnan(value), 0, value}; }
  static Plain Invalid(bool is_integer) { return {is_integer, false}; }
  static Plain Rounded(double whole) {
    return std::abs(whole) < 0x1p53 ? Integer(static_cast<int64_t>(whole)) : Invalid(true);
  }
  double number() const { return is_integer ? static_cast<double>(integer) : real; }
  Plain As(bool wants_integer) const {
    return !is_valid ? Invalid(wants_integer) : wants_integer ? *this : Real(number());
  }
};

int64_t FloorQuotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

Plain OfIntegers(std::string_view op, int64_t a, int64_t b) {
  if (op == "+") return Plain::Integer(a + b);
  if (op == "-") return Plain::Integer(a - b);
  if (op == "min") return Plain::Integer(std::min(a, b));
  if (op == "max") return Plain::Integer(std::max(a, b));
  if (op == "*") {
    int64_t product = 0;
    const bool overflows = __builtin_mul_overflow(a, b, &product) || product == INT64_MIN;
    return overflows ? Plain::Invalid(true) : Plain::Integer(product);
  }
  if (b == 0) return Plain::Invalid(true);
  if (op == "//") return Plain::Integer(FloorQuotient(a, b));
  if (op == "%") return Plain::Integer(a - FloorQuotient(a, b) * b);
  return Plain::Integer(-FloorQuotient(-a, b) * (op == "round_up" ? b : 1));
}

Plain OfTwo(std::string_view op, Plain a, Plain b) {
  if (op == "&&" || op == "||") {
    const Plain decider = !a.is_valid || (a.number() != 0) == (op == "||") ? a : b;
    return decider.is_valid ? Plain::Integer(decider.number() != 0) : Plain::Invalid(true);
  }
  const bool compares = op.find_first_of("<>=") != std::string_view::npos;
  const bool stays_integer = a.is_integer && b.is_integer && op != "/" && op != "pow";
  if (!a.is_valid || !b.is_valid) return Plain::Invalid(compares || stays_integer);
  const double x = a.number();
  const double y = b.number();
  if (compares) {
    return Plain::Integer(op == "!=" ? x != y : op.find(x < y ? '<' : x > y ? '>' : '=') < 2);
  }
  if (stays_integer) return OfIntegers(op, a.integer, b.integer);
  if (op == "/") return y == 0 ? Plain::Invalid(false) : Plain::Real(x / y);
  if (op == "pow") return Plain::Real(std::pow(x, y));
  if (op == "min" || op == "max") return Plain::Real((x < y) == (op == "min") ? x : y);
  return Plain::Real(op == "+" ? x + y : op == "-" ? x - y : x * y);
}

Plain OfOne(std::string_view op, Plain a) {
  if (op == "-") return OfTwo("-", Plain::Integer(0), a);
  if (op == "!") return OfTwo("==", a, Plain::Integer(0));
  const double x = a.is_valid ? a.number() : NAN;
  if (op == "abs") return a.is_integer ? Plain::Rounded(std::abs(x)) : Plain::Real(std::abs(x));
  if (op == "floor" || op == "ceil")
    return Plain::Rounded(op == "floor" ? std::floor(x) : std::ceil(x));
  return Plain::Real(op == "sqrt" ? std::sqrt(x) : x > 0 ? std::log2(x) : NAN);
}

// A text with as few brackets as its operators' binding allows, and its value in each lane.
struct Sample {
  std::string text;
  int binding = 9;
  std::array<Plain, kLanes> values;

  std::string Within(int outer) const { return binding < outer ? "(" + text + ")" : text; }
};

template <typename ValueOfLane>
Sample MakeSample(std::string text, int binding, ValueOfLane value_of) {
  Sample sample{std::move(text), binding};
  for (size_t lane = 0; lane < kLanes; ++lane) sample.values[lane] = value_of(lane);
  return sample;
}

Sample RandomLeaf(Random& random) {
  if (random.Chance(0.3)) {
    return MakeSample("p", 9, [](size_t lane) { return Plain::Integer(ParameterOf(lane)); });
  }
  const int64_t number =
      random.OneOf<int64_t>({0, 1, 2, 7, random.LogUniform(1, int64_t{1} << 40)});
  const auto leaf =
      random.OneOf<std::pair<std::string, Plain>>({{"m", Plain::Integer(kSizeM)},
                                                   {"k", Plain::Integer(kSizeK)},
                                                   {"compute_units", Plain::Integer(kUnits)},
                                                   {std::to_string(number), Plain::Integer(number)},
                                                   {std::to_string(number), Plain::Integer(number)},
                                                   {"1.0", Plain::Real(1)},
                                                   {"25e-2", Plain::Real(0.25)}});
  return MakeSample(leaf.first, 9, [&](size_t) { return leaf.second; });
}

Sample RandomSample(Random& random, int depth) {
  if (depth == 0 || random.Chance(0.1)) return RandomLeaf(random);
  const Sample a = RandomSample(random, depth - 1);
  if (random.Chance(0.15)) {
    const std::string op = random.OneOf({"-", "!", "abs", "floor", "ceil", "sqrt", "log2"});
    return MakeSample(op + a.Within(op.size() == 1 ? 7 : 10), 7,
                      [&](size_t lane) { return OfOne(op, a.values[lane]); });
  }
  const Sample b = RandomSample(random, depth - 1);
  if (random.Chance(0.1)) {
    const Sample c = RandomSample(random, depth - 1);
    const bool is_integer = b.values[0].is_integer && c.values[0].is_integer;
    return MakeSample(a.Within(1) + " ? " + b.text + " : " + c.text, 0, [&](size_t lane) {
      const Plain condition = a.values[lane];
      return (!condition.is_valid       ? condition
              : condition.number() != 0 ? b.values[lane]
                                        : c.values[lane])
          .As(is_integer);
    });
  }
  using Operator = std::pair<std::string, int>;  // A binding of 9 is a function.
  const Operator op =
      a.values[0].is_integer && b.values[0].is_integer && random.Chance(0.3)
          ? random.OneOf<Operator>({{"//", 6}, {"%", 6}, {"ceil_div", 9}, {"round_up", 9}})
          : random.OneOf<Operator>({{"||", 1},
                                    {"&&", 2},
                                    {"==", 3},
                                    {"!=", 3},
                                    {"<", 4},
                                    {"<=", 4},
                                    {">", 4},
                                    {">=", 4},
                                    {"+", 5},
                                    {"+", 5},
                                    {"-", 5},
                                    {"*", 6},
                                    {"*", 6},
                                    {"*", 6},
                                    {"/", 6},
                                    {"min", 9},
                                    {"max", 9},
                                    {"pow", 9}});
  return MakeSample(
      op.second == 9 ? fmt::format("{}({}, {})", op.first, a.text, b.text)
                     : a.Within(op.second) + " " + op.first + " " + b.Within(op.second + 1),
      op.second, [&](size_t lane) { return OfTwo(op.first, a.values[lane], b.values[lane]); });
}

// Compiles a text over a product's sizes and the parameter p.
struct Compiled {
  Graph graph;
  Compiler compiler{"matmul", &graph};
  const Problem problem = testing::Value(Problem::Matmul({.m = kSizeM, .k = kSizeK}, {}));
  const DeviceFacts device = FactsOf({.compute_units = kUnits});

  Compiled() { RequireOk(compiler.Bind("p", graph.Parameter(0, true))); }

  double Evaluate(std::string_view text, double p = 0) {
    const uint16_t node = testing::Value(compiler.Compile(text)).node;
    return testing::Value(Program::Load(*graph.Finish(), "matmul", 1, 0))
        .EvaluateOne(node, {&problem, &device, {&p, 1}});
  }
};

TEST_CASE("Every evaluator agrees with a plain one on random expressions") {
  Random random(3);
  std::array<double, kLanes> parameters;
  for (size_t lane = 0; lane < kLanes; ++lane)
    parameters[lane] = static_cast<double>(ParameterOf(lane));
  const uint32_t gathered[kBlockLanes] = {18, 3, 3, 0, 9, 17, 8, 1};
  int invalid = 0;
  for (int round = 0; round < 10'000; ++round) {
    const Sample sample = RandomSample(random, 1 + round % 5);
    INFO(sample.text);
    Compiled context;
    const auto root = testing::Value(context.compiler.Compile(sample.text));
    REQUIRE(root.is_integer == sample.values[0].is_integer);
    const Program program = testing::Value(Program::Load(*context.graph.Finish(), "matmul", 1, 0));
    std::vector<Inputs> lanes;
    lanes.reserve(kLanes);
    for (const double& parameter : parameters)
      lanes.push_back({nullptr, &context.device, {&parameter, 1}});

    ScalarProgram scalars;
    scalars.Constant(0);
    ScalarProgram::Importer importer(program, context.device, &scalars);
    const LaneTable<double> table(program, {&root.node, 1}, lanes);
    const auto columns =
        testing::Value(ColumnProgram<double>::Create(program, {&root.node, 1}, table, &importer));
    double slots[ScalarProgram::kMaxSlots];
    scalars.Initialize(slots);
    scalars.Run(scalars.MakeSection(columns.scalar_slots()), context.problem, slots);

    const auto expect = [&](size_t lane, double value) {
      const Plain plain = sample.values[lane];
      if (plain.is_valid ? value == plain.number() : std::isnan(value)) return;
      FAIL("with p = " << parameters[lane] << " it gives " << value << ", not "
                       << (plain.is_valid ? plain.number() : NAN));
    };
    ColumnProgram<double>::Memory memory;
    columns.Run(slots, 0, kLanes, &memory);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      expect(lane, columns.result(memory, 0)[lane]);
      lanes[lane].problem = &context.problem;
      expect(lane, program.EvaluateOne(root.node, lanes[lane]));
    }
    columns.RunGathered(slots, gathered, &memory);
    for (size_t i = 0; i < kBlockLanes; ++i) expect(gathered[i], columns.result(memory, 0)[i]);
    invalid += sample.values[0].is_valid ? 0 : 1;
  }
  CHECK((invalid > 200 && invalid < 5000));
}

TEST_CASE("Integers are exact up to 2^53 and invalid beyond") {
  Compiled context;
  CHECK(context.Evaluate("9007199254740990 + p", 1) == 0x1p53 - 1);
  CHECK(std::isnan(context.Evaluate("9007199254740990 + p", 2)));
  CHECK(context.Evaluate("9007199254740991 // p", 3) == 3002399751580330);
  CHECK(context.Evaluate("9007199254740991 % p", 10) == 1);
  CHECK(context.Evaluate("p == 0 || k % p == 0") == 1);
  CHECK(context.Evaluate("src_type == 'f32' && is_layout(src, 'abx')") == 1);
}

TEST_CASE("div_magic and ceil_log2 divide") {
  Compiled context;
  Random random(4);
  for (int i = 0; i < 500; ++i) {
    const uint64_t divisor = random.LogUniform(1, INT32_MAX);
    const auto magic = static_cast<uint64_t>(context.Evaluate("div_magic(p)", divisor));
    const auto shift = static_cast<int>(context.Evaluate("ceil_log2(p)", divisor));
    for (const uint64_t x : {divisor - 1, divisor, uint64_t{INT32_MAX}}) {
      REQUIRE(static_cast<uint32_t>((x * magic >> 32) + x) >> shift == x / divisor);
    }
  }
}

TEST_CASE("Tables interpolate, and named values expand once") {
  Compiled context;
  schema::CurveT curve;
  curve.x = {0, 10};
  curve.y = {1, 3};
  RequireOk(context.compiler.DefineTable("ramp", curve));
  RequireOk(context.compiler.Define("level", "interp(ramp, p)"));
  CHECK(context.Evaluate("level", -5) == 1);
  CHECK(context.Evaluate("level * level", 5) == 4);
  CHECK(context.Evaluate("level", 99) == 3);
  curve.y[0] = NAN;
  CheckError(context.compiler.DefineTable("holed", curve), StatusCode::kInvalidArgument, "holed");
}

TEST_CASE("A bad expression gets a message with the cause and the column") {
  Compiled context;
  const auto refuses = [&](const std::string& text, std::string_view message,
                           StatusCode code = StatusCode::kInvalidArgument) {
    CheckError(context.compiler.Compile(text).status(), code, message);
  };
  refuses("", "expected a value at column 1");
  refuses("m = 1", "expected '==' at column 3");
  refuses("m + tile", "unknown name 'tile' at column 5");
  refuses("(m + 1", "expected ')'");
  refuses("m / 2 % 3", "'%' needs integers");
  refuses("min(m)", "min takes 2 arguments");
  refuses("exp(m)", "unknown function 'exp'");
  refuses("src_type == 'f17'", "unknown symbol 'f17'");
  refuses("src_type == 'f16", "quote is not closed");
  refuses("9007199254740992", "below 2^53");
  refuses(std::string(2000, '(') + "m", "more than 64 deep", StatusCode::kLimitExceeded);
  refuses(std::string(2000, '-') + "m", "more than 64 deep", StatusCode::kLimitExceeded);
  refuses(std::string(5000, ' ') + "m", "longer than 4096", StatusCode::kLimitExceeded);
  RequireOk(context.compiler.Define("ring", "1 + ring"));
  refuses("ring", "'ring' is defined in terms of itself");
  for (int i = 0; i < 1000; ++i) {
    RequireOk(context.compiler.Define(fmt::format("v{}", i), fmt::format("v{} + 1", i + 1)));
  }
  refuses("v0", "levels deep", StatusCode::kLimitExceeded);
}

}  // namespace
}  // namespace planreg::internal
