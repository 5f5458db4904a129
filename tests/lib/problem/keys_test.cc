// Operations of the caller's own: their keys, in code and in both spellings.
#include <fmt/core.h>

#include <string>
#include <vector>

#include "lib/problem/text.h"
#include "tests/lib/problem/support.h"

namespace planreg::testing {
namespace {

TEST_CASE("keys print in the short spelling wherever it can hold them") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"softmax rows=37 cols=1000", "softmax cols1000rows37"},
      {"SoftMax\tROWS=+037  Cols=1000 \r\n", "softmax cols1000rows37"},
      {"softmax rows=37 --dt=f16 cols=1000 --mode=p", "softmax --dt=f16 cols1000rows37"},
      {"attention B=2 Q=8192 causal=0 window=-1 dtype=bf16",
       "attention b=2 causal=0 dtype=bf16 q=8192 window=-1"},
      {"attention q8causal0window(-1)", "attention causal=0 q=8 window=-1"},
      {"op a2147483647", "op a2147483647"},
      {"op a2147483648", "op a=2147483648"},
      {"op a=-9223372036854775808 b=9223372036854775807",
       "op a=-9223372036854775808 b=9223372036854775807"},
      {"op a134217728b134217727", "op a134217728b134217727"},
      {"op a134217728b134217728", "op a=134217728 b=134217728"},
      {"op a1b1c1d1e1f1g1h1i1", "op a=1 b=1 c=1 d=1 e=1 f=1 g=1 h=1 i=1"},
      {"op x0=1", "op x0=1"},
      {"fla.ops.gla._Kernel2 _T=5", "fla.ops.gla._kernel2 _t=5"},
      {"op Mode=Fast scale=0.5 f=a=(b) n=- e=1e3", "op e=1e3 f=a=(b) mode=Fast n=- scale=0.5"},
      {"op --attr-post-ops=relu+add:f32:common x=y", "op --attr-post-ops=relu+add:f32 x=y"},
  };
  for (const auto& [text, printed] : cases) {
    CAPTURE(text);
    const Problem problem = Parsed(text);
    CHECK(problem.ToString() == printed);
    CHECK(Parsed(printed).SameKey(problem));
    CHECK(Value(Problem::FromKeys(problem.operation(), problem.Keys(), problem.traits()))
              .SameKey(problem));
    CHECK(internal::NeedsKeySpelling(problem) ==
          (printed.find('=', printed.rfind(' ')) != std::string_view::npos));
  }
}

TEST_CASE("labels match exactly, and choose the bucket") {
  const Problem problem = Parsed("gemm M=16 dtype=bf16 K=0");
  CHECK(internal::RequirementsOf(problem).signature == "gemm(dtype=bf16,k,m)");
  CHECK(internal::SizeNamesOf("gemm(dtype=bf16,k,m)") == std::vector<std::string_view>{"k", "m"});
  CHECK(DimensionsOf(problem) == std::map<std::string, int64_t>{{"k", 0}, {"m", 16}});
  CHECK(problem.SameKey(Parsed("GEMM k=0 DTYPE=bf16 m=16")));
  for (const char* other :
       {"gemm M=16 dtype=BF16 K=0", "gemm M=16 dtype=0 K=0", "gemm M=0 dtype=bf16 K=16"}) {
    CHECK(!problem.SameKey(Parsed(other)));
  }
  const ProblemKey keys[] = {{"M", 99, "16"}, {"dtype", 7, "bf16"}, {"K", 0}};
  CHECK(Value(Problem::FromKeys("Gemm", keys, {})).SameKey(problem));
  // A size of 0 is in the bucket of the others.
  CHECK(internal::RequirementsOf(Parsed("op a=0")) == internal::RequirementsOf(Parsed("op a1")));
}

TEST_CASE("a name and a count may follow the keys") {
  for (const std::string_view text :
       {"op x=a_ n=n_n\"l=1*3\"", "op n=n x=a__n\"l=1*3\"", "op n=n x=a_ n\"l=1*3\""}) {
    CAPTURE(text);
    const internal::ParsedProblem parsed = Value(internal::ParseProblem(text));
    CHECK(parsed.problem.ToString() == "op n=n x=a_");
    CHECK(parsed.name == "l=1");
    CHECK(parsed.count == 3);
  }
}

TEST_CASE("only the short spelling counts its product as operations") {
  CHECK(Parsed("softmax rows=37 cols=1000").OperationCount() == 37000);
  CHECK(Parsed("softmax rows=37 cols=1000 dtype=f16").OperationCount() == 0);
  const Problem attention =
      Parsed("attn batch2seq_q8192seq_k8192heads32kv_heads32head_dim128window4096");
  CHECK(attention.OperationCount() == 0);
  CHECK(Read(attention, "flops") == 0x1p56);
}

TEST_CASE("a key may have the name of a variable") {
  const Problem problem = Parsed("op --dir=BWD_D direction=-7 bytes=5 src_type=9");
  CHECK(Read(problem, "direction") == static_cast<double>(Direction::kBackwardData));
  CHECK(Read(problem, "key.direction") == -7);
  CHECK(Read(problem, "key.SRC_TYPE") == 9);
  CHECK(Read(problem, "bytes") == 5);
  CHECK(internal::VariableNames("op(a,direction)").back() == "key.direction");
  CHECK(!internal::FindVariable("op(a=x)", "a"));
  CHECK(!internal::FindVariable("op(a)", "key.direction"));
}

TEST_CASE("the largest problem fits, with all its post-ops") {
  STATIC_REQUIRE(sizeof(Problem) == 1184);
  std::vector<std::string> names(kMaxKeys);
  std::vector<ProblemKey> keys(kMaxKeys);
  for (size_t i = 0; i < kMaxKeys; ++i) {
    names[i] = fmt::format("long_argument_{:03}", i);
    keys[i] = {names[i], INT64_MIN + static_cast<int64_t>(i)};
  }
  Traits traits;
  traits.post_ops.fill({.kind = PostOpKind::kRelu});
  const std::string operation(kMaxKeyText - kMaxKeys * (names[0].size() + 1) - 1, 'o');
  const Problem problem = Value(Problem::FromKeys(operation, keys, traits));
  CHECK(problem.operation() == operation);
  CHECK(problem.Keys().back().size == INT64_MIN + 31);
  CHECK(Parsed(problem.ToString()).SameKey(problem));
  traits.post_ops.back().kind = PostOpKind::kSum;
  CHECK(!Value(internal::WithTraits(problem, traits)).SameKey(problem));

  CheckError(Problem::FromKeys(operation + 'o', keys, {}).status(), StatusCode::kLimitExceeded,
             "take 641 characters");
  keys.push_back({"x"});
  CheckError(Problem::FromKeys("op", keys, {}).status(), StatusCode::kInvalidArgument,
             "1 to 32 keys, not 33");
}

TEST_CASE("mistakes in keys are named") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"op k=1 K=2", "the case of a name does not matter"},
      {"op rows = 37", "no spaces around the =, but found 'rows'"},
      {"op rows=", "expected name=value"},
      {"op =3", "expected name=value"},
      {"op rows37 cols=2", "but found 'rows37'"},
      {"op rows=37, cols=2", "'rows' is '37,', which is neither an integer nor a label"},
      {"op dtype=\"bf16\"", "neither an integer nor a label"},
      {"op rows=3\xc2\xa0", "'3\\xc2\\xa0'"},
      {"op 2d=1", "'2d' is not a key's name"},
      {"op a=9223372036854775808", "must fit in 64 bits"},
      {"2op a=1", "not an operation's name"},
      {"matmul M=1 N=2 K=3", "matmul is built in"},
      {"Planreg.attention a=1", "cannot start with 'planreg.'"},
  };
  for (const auto& [text, cause] : cases) {
    CAPTURE(text);
    CheckError(Problem::Parse(text).status(), StatusCode::kInvalidArgument, cause);
  }
  const Dimension one = {"a", 1};
  CheckError(Problem::Custom("CONV", {&one, 1}, {}).status(), StatusCode::kInvalidArgument,
             "built-in name");
}

}  // namespace
}  // namespace planreg::testing
