#include <algorithm>
#include <chrono>
#include <map>

#include "tests/lib/select/support.h"
#include "tests/support/children.h"

namespace planreg::testing {
namespace {

std::string NotesOf(const Selector& selector, const Problem& problem, const Query& query = {}) {
  std::string text;
  for (const std::string& note : selector.Explain(problem, query).notes) text += note + "\n";
  return text;
}

// Fifty kernels, in groups of five that have the same timings.
Writer TiedWriter(bool is_reversed) {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  for (int i = 0; i < 50; ++i) {
    const int number = is_reversed ? 49 - i : i;
    AddTimedKernel(&writer, {.name = fmt::format("k{:02}", number)}, 1 + number % 10);
  }
  return writer;
}

TEST_CASE("Models rank the kernels whose reqs hold") {
  const Selector selector = SelectorOf(ProductWriter());
  CHECK(Ranked(selector, Product(100, 200, 300)) == "atomic split aligned plain");
  CHECK(Ranked(selector, Product(100, 200, 301)) == "atomic split plain");
  CHECK(Ranked(selector, Product(100, 200, 9001), {}, 1) == "atomic:extrapolated");
  CHECK(Best(selector, Product(100, 200, 300)).time_ns == Approx(2 * 13000).epsilon(0.05));
  CHECK(selector.Select(Product(8, 8, 8), {}).code == StatusCode::kInvalidArgument);
}

TEST_CASE("Only a family that names it gets an operand that all batches share") {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  for (const std::string word : {"per_tensor", "per_matrix"}) {
    FamilySpec family = PlainFamily(word, "matmul");
    family.values = {{"is_large", fmt::format("post0_granularity == '{}'", word)}};
    family.steps[0].defines = {{"IS_LARGE", "is_large"}};
    Value(writer.AddFamily(family));
    Value(writer.AddDescriptor("gpu", Product(8, 8, 8), word, {}));
  }
  const Selector selector = SelectorOf(std::move(writer));
  const auto ranked = [&](int mask) {
    return Ranked(selector,
                  Parsed(fmt::format("matmul --attr-post-ops=add:f32:{} 2x3x4:2x4x5", mask)),
                  {.scope = Scope::kEnumerated});
  };
  CHECK(ranked(7) == "per_matrix:extrapolated per_tensor:extrapolated");
  CHECK(ranked(6) == "per_matrix:extrapolated");
}

TEST_CASE("No prediction is below the time that memory takes for what the cache cannot hold") {
  DeviceInfo device = TestDevice();
  device.calibration = {{"memory_read_gbps", 2}, {"memory_copy_gbps", 1}, {"cache_bytes", 1e6}};
  const Selector selector = SelectorOf(ProductWriter(device));
  const Problem large = Product(2000, 2000, 32);
  CHECK(Ranked(selector, large) == "atomic split aligned plain");
  CHECK(Best(selector, large).time_ns == Approx((large.ByteCount() - 1e6) / 2));
  CHECK(Best(selector, large, {.kernel = "split"}).time_ns == Best(selector, large).time_ns);
  CHECK(Best(selector, Product(100, 200, 300)).time_ns == Approx(2 * 13000).epsilon(0.05));
}

TEST_CASE("A query limits workspace, demands determinism and bans kernels") {
  const Selector selector = SelectorOf(ProductWriter());
  const Problem problem = Product(100, 200, 300);
  CHECK(Ranked(selector, problem, {.max_workspace_bytes = 160000}) == "atomic split aligned plain");
  CHECK(Ranked(selector, problem, {.max_workspace_bytes = 159999}) == "atomic aligned plain");
  CHECK(Ranked(selector, problem, {.deterministic = true}) == "split aligned plain");
  CHECK(Best(selector, problem, {.deterministic = true}).workspace_bytes == 160000);
  CHECK(Ranked(selector, Value(Problem::Matmul({100, 200, 300}, {.deterministic = true}))) ==
        "split aligned plain");

  const auto without = [&](std::string_view name, std::vector<Range> where = {}) {
    const Ban ban{name, where};
    return Ranked(selector, problem, {.bans = {&ban, 1}});
  };
  CHECK(without("atomic") == "split aligned plain");
  CHECK(without("split") == "atomic aligned plain");
  CHECK(without("split", {{"n", 200, 200}, {"m", 1}}) == "atomic aligned plain");
  CHECK(without("split", {{"n", 201}}) == "atomic split aligned plain");
  CHECK(without("imported") == "nothing fits");
  CHECK(without("misspelt") == "atomic split aligned plain !ban");
  CHECK(without("split", {{"no_such_size", 1, 2}}) == "atomic aligned plain !ban");
  CHECK(without("split", {{"post0_alpha", 1, 2}}) == "atomic aligned plain !ban");
}

TEST_CASE("The order is forced kernel, pin, measured result, model") {
  const Problem problem = Product(100, 200, 300);
  Writer writer = ProductWriter();
  RequireOk(writer.AddTiming("gpu", "split", problem, {51000}));
  RequireOk(writer.SetPin("gpu", "aligned", problem));
  const Selector selector = SelectorOf(std::move(writer));
  CHECK(Ranked(selector, problem, {.kernel = "plain"}) ==
        "plain:pinned aligned:pinned split:measured atomic");
  CHECK(Ranked(selector, problem) == "aligned:pinned split:measured atomic plain");
  CHECK(Ranked(selector, problem, {.model_only = true}) == "atomic split aligned plain");
  CHECK(Ranked(selector, Product(100, 200, 304)) == "atomic split aligned plain");
  CHECK(Best(selector, problem, {.kernel = "split"}).time_ns == 51000);

  const Ban ban{"aligned"};
  CHECK(Ranked(selector, problem, {.bans = {&ban, 1}}) == "split:measured atomic plain !pin");
  CHECK(Ranked(selector, problem, {.max_workspace_bytes = 0}) == "aligned:pinned atomic plain");
}

TEST_CASE("An override that cannot apply is reported and explained") {
  const Selector selector = SelectorOf(ProductWriter());
  const Problem ragged = Product(100, 200, 301);
  CHECK(Ranked(selector, ragged, {.kernel = "aligned"}) == "atomic split plain !kernel");
  CHECK_THAT(NotesOf(selector, ragged, {.kernel = "aligned"}),
             ContainsSubstring("aligned was ignored: it needs k % 4 == 0 (k is 301)"));
  CHECK(Ranked(selector, ragged, {.kernel = "gone"}) == "atomic split plain !kernel");
  CHECK_THAT(NotesOf(selector, ragged, {.kernel = "gone"}), ContainsSubstring("gone was ignored"));

  const auto with = [&](Parameter parameter) {
    return Ranked(selector, Product(100, 200, 300), {.parameters = {&parameter, 1}});
  };
  CHECK(with({"stages", 3}) == "split aligned");
  CHECK(with({"stages", 1}) == "plain");
  CHECK(with({"stages", 9}) == "atomic split aligned plain !parameters");
  CHECK(with({"depth", 3}) == "atomic split aligned plain !parameters");
}

TEST_CASE("A pin over ranges keeps matching as sizes change") {
  Writer writer = ProductWriter();
  const Range wide[] = {{"n", 100, 1000}};
  const Range tall[] = {{"m", 2000}};
  RequireOk(writer.SetPin("gpu", "aligned", Product(1, 1, 1), wide));
  RequireOk(writer.SetPin("gpu", "retired", Product(1, 1, 1), tall));
  RequireOk(writer.SetPin("gpu", "plain", Product(64, 500, 64)));
  const Selector selector = SelectorOf(std::move(writer));
  const auto first = [&](int m, int n, int k) { return Ranked(selector, Product(m, n, k), {}, 1); };
  CHECK(first(64, 99, 64) == "atomic");
  CHECK(first(64, 100, 64) == "aligned:pinned");
  CHECK(first(65, 1000, 128) == "aligned:pinned");
  CHECK(first(64, 1001, 64) == "atomic");
  CHECK(first(64, 500, 64) == "plain:pinned");
  CHECK(first(64, 100, 65) == "atomic !pin");
  CHECK(first(2000, 64, 64) == "atomic !pin");
  CHECK_THAT(NotesOf(selector, Product(64, 100, 64)),
             ContainsSubstring("the pin of aligned applies"));
  CHECK_THAT(NotesOf(selector, Product(64, 100, 65)),
             ContainsSubstring("ignored: it needs k % 4 == 0"));
  CHECK_THAT(NotesOf(selector, Product(2000, 64, 64)),
             ContainsSubstring("the pin of retired was ignored"));
}

TEST_CASE("Of overlapping pins the narrowest applies, and the others are explained") {
  Writer writer = ProductWriter();
  const auto pin = [&](std::string_view kernel, std::vector<Range> ranges) {
    RequireOk(writer.SetPin("gpu", kernel, Product(1, 1, 1), ranges));
  };
  pin("atomic", {{"m", 1}});
  pin("aligned", {{"m", 2}});
  pin("split", {{"m", 10, 1000}});
  pin("plain", {{"m", 40, 80}});
  pin("aligned", {{"m", 40, 80}, {"n", 100}});
  const Selector selector = SelectorOf(std::move(writer));
  const auto first = [&](int m, int n) { return Best(selector, Product(m, n, 64)).kernel; };
  CHECK(first(1, 64) == "atomic");
  CHECK(first(2, 64) == "aligned");
  CHECK(first(10, 64) == "split");
  CHECK(first(40, 64) == "plain");
  CHECK(first(40, 100) == "aligned");
  CHECK_THAT(
      NotesOf(selector, Product(40, 64, 64)),
      ContainsSubstring("the pin of split (m >= 10 && m <= 1000) is shadowed by that of plain"));
}

TEST_CASE("Forced parameters are kept one by one, and each that is dropped is named") {
  Writer writer = ProductWriter();
  AddTimedKernel(&writer, {.name = "deep", .parameters = {{"stages", 4}, {"width", 2}}}, 50);
  const Selector selector = SelectorOf(std::move(writer));
  const Problem problem = Product(100, 200, 300);
  const Parameter stages_first[] = {{"depth", 1}, {"stages", 3}, {"width", 2}};
  const Parameter width_first[] = {{"width", 2}, {"stages", 3}, {"stages", 4}};
  CHECK(Ranked(selector, problem, {.parameters = stages_first}) == "split aligned !parameters");
  CHECK(Ranked(selector, problem, {.parameters = width_first}) == "deep !parameters");
  CHECK(NotesOf(selector, problem, {.parameters = stages_first}) ==
        "the forced parameter depth=1 was ignored: no kernel has a parameter depth; they have "
        "stages, width\n"
        "the forced parameter width=2 was ignored: no kernel that fits has it together with "
        "stages=3\n");
}

TEST_CASE("A kernel that is kept to some types names them") {
  Writer writer = ProductWriter();
  const Problem problem = Product(100, 200, 300);
  RequireOk(
      writer.AddExtension("gpu", "plain", problem,
                          {"untried types",
                           "!((src_type == 's32' && wei_type == 's32' && dst_type == 's32') || "
                           "(src_type == 'f32' && wei_type == 'f32' && dst_type == 'f16'))",
                           false}));
  const Selector selector = SelectorOf(std::move(writer));
  CHECK(selector.Explain(problem).kernels.back().obstacle ==
        "was checked only for s32, f32:f32:f16");
}

// A member with no initialiser would make these warn in a caller's build with -Wextra.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"
static_assert(Query{.deterministic = true}.bans.empty() && Ban{.kernel = "k"}.where.empty());
static_assert(Traits{.deterministic = true}.post_ops[0].kind == PostOpKind::kNone);
static_assert(ConvShape{.batch = 2}.width.input == 1);
static_assert(sizeof(SelectorOptions{.cache_bytes = 0}) + sizeof(DeviceInfo{.name = "gpu"}) +
                  sizeof(ExternalKernel{.name = "k"}) + sizeof(FamilySpec{.name = "f"}) +
                  sizeof(StepSpec{.kernel = "k"}) >
              0);
#pragma GCC diagnostic pop

TEST_CASE("Pruned kernels answer when the query rules out the active ones") {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  AddTimedKernel(&writer, {.name = "fast"}, 1);
  AddTimedKernel(&writer, {.name = "slow"}, 3);
  writer.Fit({.pruning = Pruning::kOn, .with_residual = false});
  const Selector selector = SelectorOf(std::move(writer));
  const Problem problem = Product(100, 200, 300);
  const Ban ban{"fast"};
  CHECK(Ranked(selector, problem) == "fast");
  CHECK(Ranked(selector, problem, {.scope = Scope::kTimed}) == "fast slow");
  CHECK(Ranked(selector, problem, {.bans = {&ban, 1}}) == "slow");
  CHECK(Ranked(selector, problem, {.kernel = "slow"}) == "slow:pinned fast");
}

TEST_CASE("Pruning keeps the best OpenCL kernel beside a faster one that only CUDA launches") {
  Writer writer;
  RequireOk(writer.AddDevice({.name = "gpu", .vendor = "NVIDIA Corporation"}));
  double slowness = 1;
  for (const std::string name : {"cuda_fast", "cuda_slow", "opencl_fast", "opencl_slow", "plain"}) {
    FamilySpec family = PlainFamily(name, "conv");
    family.is_fallback = name == "plain";
    family.api = name.starts_with("cuda") ? Api::kCuda : Api::kOpenCl;
    Value(writer.AddFamily(family));
    slowness *= 2;
    internal::Random random(1);
    for (int i = 0; i < 8; ++i) {
      const Problem problem = RandomConv(random);
      Value(writer.AddDescriptor("gpu", problem, name, {}));
      RequireOk(writer.AddTiming("gpu", name, problem, {1000 * slowness}));
    }
  }
  for (const Pruning pruning : {Pruning::kOn, Pruning::kFewest}) {
    writer.Fit({.pruning = pruning, .with_residual = false, .everything = true});
    CHECK(writer.Summarize()[0].active ==
          std::vector<std::string>{"cuda_fast", "opencl_fast", "plain"});
    const Registry registry = Value(writer.ToRegistry());
    const Problem problem = Parsed("conv --dir=FWD_I mb2ic16ih20oc32kh3");
    CHECK(Best(Value(Selector::Create(registry)), problem).kernel == "opencl_fast");
    CHECK(Best(Value(Selector::Create(registry, {.api = Api::kCuda})), problem).kernel ==
          "cuda_fast");
  }
}

TEST_CASE("A gain of a tenth of a percent keeps a kernel in CUDA C++, but none in OpenCL C") {
  Writer writer;
  RequireOk(writer.AddDevice({.name = "gpu", .vendor = "NVIDIA Corporation"}));
  for (const std::string name : {"cuda", "cuda_niche", "opencl", "opencl_niche", "plain"}) {
    FamilySpec family = PlainFamily(name, "conv");
    family.is_fallback = name == "plain";
    family.api = name.starts_with("cuda") ? Api::kCuda : Api::kOpenCl;
    Value(writer.AddFamily(family));
    const double usual_ns = family.is_fallback ? 9000 : family.api == Api::kCuda ? 1000 : 3000;
    internal::Random random(1);
    for (int i = 0; i < 10; ++i) {
      const Problem problem = RandomConv(random);
      const double share = !name.ends_with("niche") ? 1 : i == 0 ? 0.999 : 2;
      Value(writer.AddDescriptor("gpu", problem, name, {}));
      RequireOk(writer.AddTiming("gpu", name, problem, {usual_ns * share}));
    }
  }
  writer.Fit({.pruning = Pruning::kOn, .with_residual = false});
  CHECK(writer.Summarize()[0].active ==
        std::vector<std::string>{"cuda", "cuda_niche", "opencl", "plain"});
}

TEST_CASE("A rejected kernel is never offered") {
  Writer writer = ProductWriter();
  const Problem problem = Product(100, 200, 300);
  RequireOk(writer.AddTiming("gpu", "atomic", problem, {1}));
  RequireOk(writer.AddFailure("gpu", "atomic", Product(7, 7, 7), Failure::kWrongResult, "off"));
  const Selector selector = SelectorOf(std::move(writer));
  CHECK(Ranked(selector, problem, {.kernel = "atomic"}) == "split aligned plain !kernel");
  CHECK(selector.Explain(problem).kernels.back().state == "rejected");
}

TEST_CASE("Ties break the same way for any insertion order and in every process") {
  const std::string bytes = BytesOf(TiedWriter(false));
  CHECK((bytes == BytesOf(TiedWriter(true))));
  const TempFolder folder;
  const std::string path = folder.Write("tied.reg", bytes);
  const auto rank = [&] {
    const Selector selector = Value(Selector::Create(Value(Registry::Open(path))));
    return Ranked(selector, Product(100, 200, 300), {}, 50);
  };
  const std::string expected = rank();
  CHECK(expected.starts_with("k00 k10 k20 k30 k40 k01 k11 k21 k31 k41 k02"));
  CHECK(CountSucceedingChildren(100, [&] { return rank() == expected; }) == 100);
}

TEST_CASE("A shorter list is a prefix of a longer one") {
  const Problem problem = Product(100, 200, 300);
  Writer writer = TiedWriter(false);
  for (int i = 0; i < 50; i += 4) {
    RequireOk(writer.AddTiming("gpu", fmt::format("k{:02}", i), problem, {13000.0 * (1 + i % 10)}));
  }
  RequireOk(writer.SetPin("gpu", "k33", problem));
  const Selector selector = SelectorOf(std::move(writer));
  const std::string whole = Ranked(selector, problem, {}, 1000);
  CHECK(std::count(whole.begin(), whole.end(), ' ') == 49);
  for (size_t top = 1; top <= 50; ++top) {
    const std::string part = Ranked(selector, problem, {}, top);
    CHECK(whole.starts_with(part));
    CHECK(std::count(part.begin(), part.end(), ' ') + size_t{1} == top);
  }
}

TEST_CASE("Asking for more candidates than there are costs no more") {
  const Selector selector = SelectorOf(TiedWriter(false), {.cache_bytes = 0});
  const Problem problem = Product(100, 200, 300);
  std::vector<Candidate> candidates(1000);
  // The quickest of many alternating calls, which a busy machine does not disturb.
  std::map<size_t, std::chrono::nanoseconds> quickest;
  for (int round = 0; round < 400; ++round) {
    const size_t top = round % 2 == 0 ? 50 : 1000;
    const auto start = std::chrono::steady_clock::now();
    const size_t count = selector.Select(problem, {candidates.data(), top}).count;
    const auto time = std::chrono::steady_clock::now() - start;
    quickest[top] = round < 2 ? time : std::min(quickest[top], time);
    REQUIRE(count == 50);
  }
  CHECK(quickest[1000].count() < 2 * quickest[50].count());
}

TEST_CASE("When nothing fits, the reason names the type or attribute") {
  const Selector products = SelectorOf(ProductWriter());
  const Selector convs = SelectorOf(ConvWriter());
  const auto why = [](const Selector& selector, std::string_view text, const Query& query = {}) {
    Candidate candidate;
    const Selection selection = selector.Select(Parsed(text), {&candidate, 1}, query);
    CHECK(selection.code == StatusCode::kNothingFits);
    std::string reason = selector.Explain(Parsed(text), query).reason;
    CHECK((!selection.reason.empty() && reason.starts_with(selection.reason)));
    return reason;
  };
  CHECK_THAT(why(products, "conv mb1ic8ih8oc8kh1"),
             ContainsSubstring("no kernels for this operation ("));
  CHECK_THAT(why(convs, "conv --dir=BWD_D mb1ic8ih8oc8kh1"),
             ContainsSubstring("in this direction"));
  CHECK_THAT(why(convs, "conv --dir=FWD_I mb0ic8ih8oc8kh1"),
             ContainsSubstring("the batch is empty"));
  CHECK_THAT(why(products, "matmul --dt=f64 8x8:8x8"), ContainsSubstring("with f64 inputs"));
  CHECK_THAT(why(products, "matmul --dt=f32:s4:f32 8x8:8x8"), ContainsSubstring("with s4 inputs"));
  CHECK_THAT(why(products, "matmul --dt=f32:f32:bf16 8x8:8x8"),
             ContainsSubstring("was not timed with these traits (dst_type is bf16)"));
  CHECK_THAT(why(products, "matmul --wtag=ba 8x8:8x8"), ContainsSubstring("wei_layout is ba"));
  CHECK_THAT(why(convs, "conv --dir=FWD_I --attr-post-ops=sum+relu mb1ic8ih8oc8kh1"),
             ContainsSubstring("plain needs post_ops == 0 (post_ops is sum+relu)"));
  CHECK_THAT(why(convs, "conv --dir=FWD_I --bia-dt=f32 mb1ic8ih8oc8kh1"),
             ContainsSubstring("bias_type is f32"));
  const Ban bans[] = {{"atomic"}, {"plain"}};
  CHECK_THAT(why(products, "matmul 8x7:7x8", {.max_workspace_bytes = 1, .bans = bans}),
             ContainsSubstring("query's limits") &&
                 ContainsSubstring("split needs 512 bytes of workspace"));
}

TEST_CASE("Each set of traits gets its own answer, however many there are") {
  std::vector<std::string> texts;
  for (const char* flags : {"", "C", "H", "CH", "G", "GC", "R", "CHR"}) {
    texts.push_back(fmt::format("bnorm --dir=FWD_I --flags={} mb2ic8ih4", flags));
  }
  for (const char* first : {"relu", "gelu_erf", "sum", "add:f32", "add:f16"}) {
    for (const char* second : {"", "+relu", "+gelu_tanh", "+mul:f32"}) {
      texts.push_back(fmt::format("matmul --attr-post-ops={}{} 8x8:8x8", first, second));
    }
  }
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  for (const std::string& text : texts) {
    RequireOk(writer.AddKernel("gpu", {.name = text}));
    RequireOk(writer.AddTiming("gpu", text, Parsed(text), {1000}));
  }
  const Selector selector = SelectorOf(std::move(writer), {.cache_bytes = 0});
  for (const std::string& text : texts) CHECK(Ranked(selector, Parsed(text)) == text + ":measured");
}

TEST_CASE("An explanation gives each kernel's failed req or its cost by term") {
  const Selector selector = SelectorOf(ConvWriter());
  const Problem problem = Parsed("conv --dir=FWD_I --stag=abx mb2ic6ih10oc40kh1");
  const Explanation explanation = selector.Explain(problem);
  REQUIRE(explanation.kernels.size() == 13);
  CHECK(explanation.reason.empty());
  CHECK(explanation.kernels[0].kernel == Best(selector, problem).kernel);
  CHECK(explanation.kernels[0].modelled_ns == Approx(Best(selector, problem).time_ns));
  for (const KernelExplanation& kernel : explanation.kernels) {
    if (kernel.kernel.ends_with("_v4")) {
      CHECK(kernel.obstacle == "needs icg % width == 0 (icg is 6)");
      continue;
    }
    double sum_ns = 0;
    for (const Parameter& term : kernel.terms_ns) sum_ns += term.value;
    CHECK(sum_ns == Approx(kernel.modelled_ns));
    if (kernel.kernel != "tiled_64x64_k1_v1") continue;
    std::map<std::string_view, double> facts;
    for (const Parameter& fact : kernel.facts) facts[fact.name] = fact.value;
    CHECK(facts["padded_m"] == 256);
    CHECK(facts["groups"] == 4);
    CHECK(facts["thread_utilisation"] == Approx(200.0 * 40 / (256 * 64)));
    CHECK(facts["wave_utilisation"] > 0);
    CHECK(kernel.terms_ns.back().name == "reorders");
  }
}

TEST_CASE("The miss log counts modelled and unanswered problems in bounded space") {
  Writer writer = ProductWriter();
  RequireOk(writer.AddTiming("gpu", "split", Product(9, 9, 9), {4000}));
  const Selector selector = SelectorOf(std::move(writer), {.miss_log_capacity = 3});
  CHECK(selector.MissLog().empty());
  const Problem problems[] = {Product(100, 200, 300), Parsed("conv --dt=f16 mb1ic8ih8oc8kh1"),
                              Value(Problem::Custom("norm", {{{"rows", 4}, {"cols", 5}}}, {}))};
  std::string expected;
  Candidate candidate;
  CHECK(selector.Select(Product(9, 9, 9), {&candidate, 1}).ok());
  for (int i = 0; i < 3; ++i) {
    for (int ask = i; ask < 3; ++ask) {
      CHECK(selector.Select(problems[i], {&candidate, 1}).ok() == (i == 0));
    }
    const std::string line = fmt::format("{}_n\"miss*{}\"", problems[i].ToString(), 3 - i);
    CHECK(Parsed(line).SameKey(problems[i]));
    expected += line + "\n";
  }
  CHECK(selector.MissLog() == expected);
  for (int m = 10; m < 110; ++m) CHECK(selector.Select(Product(m, 9, 9), {&candidate, 1}).ok());
  CHECK(selector.MissLog() == expected + "# 100 lookups did not fit in the log\n");
}

}  // namespace
}  // namespace planreg::testing
