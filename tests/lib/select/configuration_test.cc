// Parameters come back as they went in.
#include <iterator>

#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

static_assert(std::forward_iterator<Configuration::Iterator>);

Writer ConfiguredWriter() {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  AddTimedKernel(&writer,
                 {.name = "a",
                  .payload = "cubin",
                  .typed_parameters = {{"scale", 2.0},
                                       {"BLOCK_M", 16},
                                       {"EVEN_K", true},
                                       {"precision", "tf32"},
                                       {"seed", INT64_MAX}}},
                 1);
  AddTimedKernel(&writer,
                 {.name = "b",
                  .parameters = {{"scale", 0.5}},
                  .typed_parameters = {{"BLOCK_M", 32}, {"EVEN_K", false}, {"precision", "ieee"}}},
                 2);
  return writer;
}

std::string Listed(const Configuration& configuration) {
  std::string text;
  for (const auto [name, value] : configuration)
    text += fmt::format("{}={} ", name, ToString(value));
  return text;
}

TEST_CASE("A candidate gives its parameters with their case and type, and its payload") {
  const Selector selector = SelectorOf(ConfiguredWriter());
  const Problem problem = Product(100, 200, 300);
  const Candidate best = Best(selector, problem);
  const Configuration configuration = selector.ConfigurationOf(problem, best);
  CHECK(Listed(configuration) ==
        "BLOCK_M=16 EVEN_K=true precision=tf32 scale=2.0 seed=9223372036854775807 ");
  CHECK((configuration.Find("block_m") == ParameterValue(16)));
  CHECK_FALSE(configuration.Find("block").has_value());
  CHECK(configuration.payload().size() == 5);
  CHECK(Listed(selector.Explain(problem).kernels[1].configuration) ==
        "BLOCK_M=32 EVEN_K=false precision=ieee scale=0.5 ");
  CHECK(selector.ConfigurationOf(problem, {.kernel = "other"}).size() == 0);
  CHECK(selector.ConfigurationOf(Parsed("norm rows8"), best).payload().empty());

  Plan plan;
  RequireOk(selector.Resolve(problem, best, &plan));
  REQUIRE(plan.parameters().size() == 4);
  CHECK(plan.parameters()[0].name == "block_m");
  CHECK(plan.parameters()[1].value == 1);
}

TEST_CASE("A family's parameters are integers, in its own order") {
  const Selector selector = SelectorOf(ConvWriter());
  const Problem conv = Parsed("conv --dir=FWD_I mb2ic8ih10oc40kh3");
  const Candidate forced = Best(selector, conv, {.kernel = "tiled_64x64_k4_v1"});
  CHECK(Listed(selector.ConfigurationOf(conv, forced)) == "tile_m=64 tile_n=64 split_k=4 width=1 ");
}

TEST_CASE("Overrides match in any case, by value, or as text") {
  const Selector selector = SelectorOf(ConfiguredWriter());
  const Problem problem = Product(100, 200, 300);
  const auto ranked = [&](const TypedParameter& forced) {
    return Ranked(selector, problem, {.typed_parameters = {&forced, 1}});
  };
  for (const TypedParameter& forced : {TypedParameter{"block_m", 32},
                                       {"BLOCK_M", 32.0},
                                       {"Block_M", "32"},
                                       {"even_k", false},
                                       {"EVEN_K", 0},
                                       {"EVEN_K", "False"},
                                       {"PRECISION", "ieee"},
                                       {"scale", "0.5"}}) {
    CAPTURE(forced.name, ToString(forced.value));
    CHECK(ranked(forced) == "b");
  }
  CHECK(ranked({"precision", "tf32"}) == "a");
  CHECK(ranked({"seed", INT64_MAX}) == "a");
  CHECK(ranked({"seed", INT64_MAX - 1}) == "a b !parameters");
  CHECK(ranked({"precision", "IEEE"}) == "a b !parameters");
  const Parameter number{"BLOCK_M", 32};
  const TypedParameter texts[] = {{"precision", "tf32"}, {"warps", 4}};
  const Query both{.parameters = {&number, 1}, .typed_parameters = texts};
  CHECK(Ranked(selector, problem, both) == "b !parameters");
  const std::vector<std::string> notes = selector.Explain(problem, both).notes;
  REQUIRE(notes.size() == 2);
  CHECK_THAT(notes[0], ContainsSubstring("precision=tf32 was ignored: no kernel that fits has it "
                                         "together with BLOCK_M=32"));
  CHECK_THAT(notes[1], ContainsSubstring("no kernel has a parameter warps; they have BLOCK_M, "));
}

TEST_CASE("Parameters that cannot come back as they are get refused") {
  Writer writer = ConfiguredWriter();
  const auto refuses = [&](ExternalKernel kernel, std::string_view cause) {
    kernel.name = "c";
    CheckError(writer.AddKernel("gpu", kernel), StatusCode::kInvalidArgument, cause);
  };
  refuses({.typed_parameters = {{"BK", 1}, {"bk", "x"}}}, "differ only in case");
  refuses({.parameters = {{"bk", 1}}, .typed_parameters = {{"bk", 1}}}, "two values");
  refuses({.typed_parameters = {{"scale", INFINITY}}}, "finite");
  refuses({.typed_parameters = {{"mode", std::string("a\0b", 3)}}}, "zero byte");
  RequireOk(writer.AddKernel("gpu", {.name = "c", .typed_parameters = {{"SPLIT_K", false}}}));
}

TEST_CASE("A selector prepares only the operations that its options name, and reorders") {
  Writer writer = ConvWriter();
  RequireOk(writer.Merge(ProductWriter()));
  const Selector selector = SelectorOf(std::move(writer), {.operations = {"deconv"}});
  const Problem conv = Parsed("conv --dir=FWD_I --stag=abx mb2ic8ih10oc40kh3");
  CHECK(Best(selector, conv, {.kernel = "tiled_64x64_k4_v4"}).kernel == "tiled_64x64_k4_v4");
  CHECK_THAT(selector.Explain(Product(8, 8, 8)).reason,
             ContainsSubstring("options do not name this operation"));
}

}  // namespace
}  // namespace planreg::testing
