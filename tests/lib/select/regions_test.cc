// What a kernel's failures and missing timings say about other shapes.
#include <functional>

#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

Problem Attention(int64_t seq, int64_t head_dim, int64_t heads = 8) {
  return Parsed(fmt::format("attn seq{}head_dim{}heads{}", seq, head_dim, heads));
}

struct Table {
  Writer writer;

  Table() { RequireOk(writer.AddDevice(TestDevice())); }

  // A time of 0 is a local failure.
  void Add(const std::string& kernel, const Problem& problem, double time_ns) {
    RequireOk(writer.AddKernel("gpu", {.name = kernel}));
    RequireOk(time_ns > 0 ? writer.AddTiming("gpu", kernel, problem, {time_ns})
                          : writer.AddLocalFailure("gpu", kernel, problem, "out of resources"));
  }

  Registry Fitted() {
    writer.Fit({.with_residual = false});
    return Value(writer.ToRegistry());
  }
  Selector Select() { return Value(Selector::Create(Fitted())); }
};

using Rule = std::function<bool(int64_t seq, int64_t head_dim, int64_t heads)>;

// `big` is three times as fast as `small` wherever it runs.
Table FailingWhere(const Rule& fails) {
  Table table;
  for (const int64_t seq : {16, 64, 100, 256, 1000, 1024}) {
    for (const int64_t head_dim : {64, 128, 256}) {
      for (const int64_t heads : {8, 32}) {
        const Problem problem = Attention(seq, head_dim, heads);
        const double time_ns = 1000 + static_cast<double>(seq * head_dim * heads) / 100;
        table.Add("big", problem, fails(seq, head_dim, heads) ? 0 : time_ns);
        table.Add("small", problem, 3 * time_ns);
      }
    }
  }
  return table;
}

std::string ObstacleOf(const Selector& selector, const Problem& problem, std::string_view kernel,
                       const Query& query = {}) {
  for (const KernelExplanation& entry : selector.Explain(problem, query).kernels) {
    if (entry.kernel == kernel) return entry.obstacle;
  }
  return "absent";
}

TEST_CASE("A kernel is not offered on shapes like those it failed on, and wins elsewhere") {
  Table table = FailingWhere([](int64_t, int64_t head_dim, int64_t) { return head_dim > 64; });
  RequireOk(table.writer.SetPin("gpu", "big", Attention(70, 128)));
  const Selector selector = table.Select();
  CHECK(Ranked(selector, Attention(60, 64)) == "big small");
  CHECK(Ranked(selector, Attention(60, 96)) == "small");
  CHECK(Ranked(selector, Attention(60, 128)) == "small");
  CHECK(Ranked(selector, Attention(64, 128)) == "small:measured");
  CHECK(Ranked(selector, Attention(70, 128)) == "small !pin");
  CHECK(Ranked(selector, Attention(60, 128), {.kernel = "big"}) == "small !kernel");
  CHECK(Ranked(selector, Attention(9000, 32)) == "big:extrapolated small:extrapolated");
  CHECK(ObstacleOf(selector, Attention(60, 128), "big") == "failed where head_dim > 64");

  RequireOk(table.writer.AddFailure("gpu", "big", Attention(16, 128), Failure::kWrongResult, ""));
  CHECK(Ranked(table.Select(), Attention(60, 64)) == "small");
}

TEST_CASE("The cause of failures may be several keys, a lower bound or an alignment") {
  const Rule fails = GENERATE(
      Rule([](int64_t, int64_t head_dim, int64_t heads) { return head_dim > 128 && heads > 8; }),
      Rule([](int64_t seq, int64_t head_dim, int64_t) { return seq < 64 || head_dim == 256; }),
      Rule([](int64_t seq, int64_t, int64_t) { return seq % 16 != 0; }));
  const Selector selector = FailingWhere(fails).Select();
  for (const int64_t seq : {16, 32, 64, 100, 128, 300, 512, 1000}) {
    for (const int64_t head_dim : {64, 128, 256}) {
      for (const int64_t heads : {8, 32}) {
        CAPTURE(seq, head_dim, heads);
        CHECK(Best(selector, Attention(seq, head_dim, heads)).kernel ==
              (fails(seq, head_dim, heads) ? "small" : "big"));
      }
    }
  }
}

TEST_CASE("Scattered failures rule out their own shapes, and no timed one") {
  Table table;
  internal::Random random(3);
  std::vector<std::pair<Problem, size_t>> working_counts;
  for (int shape = 0; shape < 40; ++shape) {
    const Problem problem = Attention(shape + 1, random.Between(1, 999), random.Between(1, 99));
    size_t count = 0;
    for (int kernel = 0; kernel < 30; ++kernel) {
      const bool works = !random.Chance(0.2);
      table.Add(fmt::format("k{}", kernel), problem, works ? 1000 + kernel : 0);
      count += works ? 1 : 0;
    }
    working_counts.emplace_back(problem, count);
  }
  const Selector selector = table.Select();
  std::vector<Candidate> candidates(30);
  for (const auto& [problem, count] : working_counts) {
    CHECK(selector.Select(problem, candidates).count == count);
    CHECK(selector.Select(problem, candidates, {.model_only = true}).count == count);
  }
}

TEST_CASE("A local failure holds for the layers below, until the problem is measured afresh") {
  Table lower = FailingWhere([](int64_t, int64_t, int64_t) { return false; });
  Table upper;
  upper.Add("big", Attention(64, 128), 0);
  const auto ranked = [&](const Problem& problem) {
    return Ranked(Value(Selector::Create(std::vector{upper.Fitted(), lower.Fitted()})), problem);
  };
  CHECK(ranked(Attention(64, 128)) == "small:measured");
  CHECK(ranked(Attention(60, 64)) == "big small");
  upper.writer.RemoveTimings("gpu", Attention(64, 128));
  CHECK(ranked(Attention(64, 128)) == "big:measured small:measured");
}

TEST_CASE("A kernel ranks last on values that only its rivals were timed on") {
  Table table;
  table.Add("d64", Attention(16, 64), 2000);
  table.Add("d64", Attention(1024, 64), 20000);
  table.Add("d128", Attention(16, 128), 3000);
  table.Add("d128", Attention(1024, 128), 40000);
  const Selector selector = table.Select();
  CHECK(Ranked(selector, Attention(500, 128)) == "d128 d64:extrapolated");
  CHECK(Ranked(selector, Attention(500, 64)) == "d64 d128:extrapolated");
  CHECK(Best(selector, Attention(500, 256)).kernel == "d128");
  CHECK(selector.Explain(Attention(500, 128)).notes ==
        std::vector<std::string>{
            "d64 ranks last: only other kernels were timed where head_dim > 64"});
}

TEST_CASE("A kernel that was timed on pointwise filters alone ranks last on others") {
  const auto conv = [](int batch, int channels, int filter) {
    return Parsed(fmt::format("conv --dir=FWD_I mb{0}ic{1}ih20oc{1}kh{2}ph{3}", batch, channels,
                              filter, filter / 2));
  };
  Table table;
  for (const int batch : {2, 8, 32}) {
    for (const int channels : {24, 48, 96, 192}) {
      const double work_ns = batch * channels * channels / 10.0;
      table.Add("general", conv(batch, channels, 1), 4000 + work_ns);
      table.Add("pointwise", conv(batch, channels, 1), 2000 + work_ns / 2);
      table.Add("general", conv(batch, channels, 3), 4000 + 9 * work_ns);
    }
  }
  const Selector selector = table.Select();
  CHECK(Ranked(selector, conv(4, 64, 1)) == "pointwise general");
  CHECK(Ranked(selector, conv(4, 64, 3)) == "general pointwise:extrapolated");
  CHECK(Ranked(selector, conv(2, 24, 3)) == "general:measured pointwise:extrapolated");
}

TEST_CASE("A gap that a kernel's reqs explain does not demote it") {
  Table table;
  RequireOk(table.writer.AddKernel("gpu", {.name = "aligned", .reqs = {"head_dim % 32 == 0"}}));
  for (const int64_t seq : {16, 64, 256}) {
    for (const int64_t head_dim : {40, 128, 256}) {
      table.Add("general", Attention(seq, head_dim), 3000);
      if (head_dim == 40) continue;
      RequireOk(table.writer.AddTiming("gpu", "aligned", Attention(seq, head_dim), {1000}));
    }
  }
  CHECK(Best(table.Select(), Attention(100, 64)).kernel == "aligned");
}

TEST_CASE("The gaps of a sparse table demote nobody") {
  Table table;
  internal::Random random(5);
  for (int shape = 0; shape < 32; ++shape) {
    const Problem problem = Attention(17 * shape + 1, 32 << shape % 4, 8 << shape / 4 % 2);
    for (int kernel = 0; kernel < 30; ++kernel) {
      if (random.Chance(0.2)) table.Add(fmt::format("k{}", kernel), problem, 1000 + kernel);
    }
  }
  const Selector selector = table.Select();
  for (int i = 0; i < 8; ++i)
    CHECK(selector.Explain(Attention(200, 32 << i % 4, 8 << i / 4)).notes.empty());
}

TEST_CASE("A query can refuse extrapolated picks") {
  Table table = FailingWhere([](int64_t, int64_t, int64_t) { return false; });
  table.Add("small", Attention(4096, 64), 66000);
  const Selector selector = table.Select();
  const Query strict{.refuse_extrapolated = true};
  CHECK(Ranked(selector, Attention(60, 64), strict) == "big small");
  CHECK(Ranked(selector, Attention(2000, 64)) == "big:extrapolated small");
  CHECK(Ranked(selector, Attention(2000, 64), strict) == "small");
  CHECK(Ranked(selector, Attention(9000, 64), strict) == "nothing fits");
  CHECK(ObstacleOf(selector, Attention(2000, 64), "big", strict) == "was not timed at such sizes");
  CHECK_THAT(selector.Explain(Attention(9000, 64), strict).reason,
             ContainsSubstring("refuses extrapolated"));
}

TEST_CASE("One timing of a new shape does not beat a kernel that is modelled as far faster") {
  Table table = FailingWhere([](int64_t, int64_t, int64_t) { return false; });
  const Problem fresh = Attention(500, 64);  // `big` would take 3,560 ns.
  Table overlay;
  overlay.Add("small", fresh, 10000);
  CHECK(Ranked(Value(Selector::Create(std::vector{overlay.Fitted(), table.Fitted()})), fresh) ==
        "big small:measured");
  table.Add("small", fresh, 10000);
  CHECK(Ranked(table.Select(), fresh) == "big small:measured");
  table.Add("small", fresh, 4000);
  CHECK(Ranked(table.Select(), fresh) == "small:measured big");
}

TEST_CASE("In a table of winners alone, each stays the pick for its own shape") {
  Table table;
  for (const int seq : {1, 2, 4}) table.Add("short", Attention(seq, 64), 1000);
  for (const int seq : {2000, 4000}) table.Add("long", Attention(seq, 64), 50 * seq);
  CHECK(Ranked(table.Select(), Attention(4000, 64), {}, 1) == "long:measured");
}

}  // namespace
}  // namespace planreg::testing
