#include "importer/operations/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>
#include <string>

#include "importer/operations/reference.h"
#include "importer/operations/tensors/rounding.h"
#include "tests/importer/operations/check_support.h"

namespace planreg::importer {
namespace {

using Terms = std::vector<float>;

float ToTf32(float x) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1fffU);
}
float Unchanged(float x) { return x; }
float SumForwards(const Terms& terms) { return std::accumulate(terms.begin(), terms.end(), 0.0f); }

// Stands in for matmul kernels, right and wrong.
class Trial {
 public:
  Trial(const std::string& options, int m, int n, int k)
      : problem_(Parsed("matmul " + options + " " + std::to_string(m) + "x" + std::to_string(k) +
                        ":" + std::to_string(k) + "x" + std::to_string(n))),
        inputs_(RandomInputs(problem_, 5)),
        expected_(testing::Value(ReferenceOutputs(problem_, inputs_)).at(0)) {}

  template <typename Sum>
  bool Passes(Sum sum, float (*load)(float) = Unchanged) const {
    const HostTensor& src = *Named(inputs_, "src");
    const HostTensor& wei = *Named(inputs_, "wei");
    const int64_t k = wei.dims[0], n = wei.dims[1];
    HostTensor actual = expected_;
    Terms terms(k);
    for (int64_t at = 0; at < std::ssize(actual.values); ++at) {
      for (int64_t i = 0; i < k; ++i) {
        terms[i] = load(src.values[at / n * k + i]) * load(wei.values[i * n + at % n]);
      }
      actual.values[at] = RoundToType(actual.type, sum(terms));
    }
    return CompareOutputs(problem_, expected_, actual).ok();
  }

 private:
  Problem problem_;
  std::vector<HostTensor> inputs_;
  HostTensor expected_;
};

template <int kLanes>
float SumInLanes(const Terms& terms) {
  Terms lanes(kLanes);
  for (size_t i = 0; i < terms.size(); ++i) lanes[i % kLanes] += terms[i];
  return SumForwards(lanes);
}

TEST_CASE("every f32 order of summation passes") {
  for (const auto& [side, k] : {std::pair{200, 1}, {200, 3}, {100, 50}, {40, 4608}, {3, 1 << 21}}) {
    for (const char* options : {"--dt=f32", "--dt=f16", "--dt=u8:s8:s32", "--dt=u8:u8:f32"}) {
      INFO(options << " k=" << k);
      const Trial trial(options, side, side, k);
      CHECK(trial.Passes(SumForwards));
      CHECK(
          trial.Passes([](const Terms& t) { return std::accumulate(t.rbegin(), t.rend(), 0.0f); }));
      CHECK(trial.Passes(SumInLanes<4>));
      CHECK(trial.Passes(SumInLanes<256>));
    }
  }
}

TEST_CASE("a matrix unit that truncates its sum passes with 16-bit inputs") {
  const auto truncating = [](const Terms& terms) {
    float sum = 0;
    for (auto step = terms.begin(); step != terms.end(); step += 8) {
      const double exact = std::accumulate(step, step + 8, double{sum});
      sum = static_cast<float>(exact);
      if (std::abs(sum) > std::abs(exact)) sum = std::nextafter(sum, 0.0f);
    }
    return sum;
  };
  CHECK(Trial("--dt=f16:f16:f32", 8, 8, 1 << 17).Passes(truncating));
}

TEST_CASE("one dropped product fails") {
  const auto all_but_one = [](Terms terms) {
    terms.pop_back();
    return SumForwards(terms);
  };
  for (const int k : {1, 17, 600, 13000}) {
    INFO("k=" << k);
    for (const char* options : {"--dt=f32", "--dt=f16", "--dt=s8:s8:s32", "--dt=u8:s8:f32"}) {
      INFO(options);
      CHECK_FALSE(Trial(options, 1, 1, k).Passes(all_but_one));
    }
    // A coarse output can hide it in one element, but not in a row of them.
    for (const char* options : {"--dt=bf16", "--dt=u8:s8:u8", "--dt=s8"}) {
      INFO(options);
      CHECK_FALSE(Trial(options, 32, 8, k).Passes(all_but_one));
    }
  }
}

TEST_CASE("lower precision fails unless the math mode permits it") {
  const auto to_f16 = [](float x) { return RoundToType(DataType::kF16, x); };
  const auto to_bf16 = [](float x) { return RoundToType(DataType::kBf16, x); };
  const auto summed_in = [](float (*round)(float)) {
    return [=](const Terms& terms) {
      return std::accumulate(terms.begin(), terms.end(), 0.0f,
                             [=](float sum, float term) { return round(sum + term); });
    };
  };
  for (const int k : {4, 64, 4608, 50000}) {
    INFO("k=" << k);
    const Trial strict("--dt=f32", 8, 8, k);
    CHECK_FALSE(strict.Passes(summed_in(to_f16)));
    CHECK_FALSE(strict.Passes(summed_in(ToTf32)));
    CHECK_FALSE(strict.Passes(SumForwards, ToTf32));
    CHECK_FALSE(Trial("--dt=f16", 8, 8, k).Passes(summed_in(to_f16)));
    CHECK(Trial("--attr-fpmath=tf32", 8, 8, k).Passes(SumForwards, ToTf32));
    CHECK(Trial("--attr-fpmath=bf16", 8, 8, k).Passes(SumForwards, to_bf16));
  }
  CHECK_FALSE(Trial("--attr-fpmath=tf32", 32, 32, 64).Passes(SumForwards, to_bf16));
}

TEST_CASE("an integer output may round either way only near a tie") {
  const Problem problem = Parsed("matmul --dt=s8 --attr-scales=src:common:0.3 1x64:64x4");
  const HostTensor expected = {"dst", DataType::kS8, {1, 4}, {2.500001f, 2.49f, 300, -7}};
  const auto passes = [&](const std::vector<float>& values) {
    return CompareOutputs(problem, expected, {"dst", DataType::kS8, {1, 4}, values}).ok();
  };
  CHECK(passes({3, 2, 127, -7}));
  CHECK(passes({2, 2, 127, -7}));
  CHECK_FALSE(passes({4, 2, 127, -7}));
  CHECK_FALSE(passes({3, 3, 127, -7}));
  CHECK_FALSE(passes({3, 2, 126, -7}));
  CHECK_FALSE(passes({3, 2, 127, -6}));
}

TEST_CASE("a mismatch says where it is, and NaN never passes") {
  const HostTensor expected = {"out", DataType::kF32, {2, 3}, {1, 2, 3, 4, 5, 6}};
  HostTensor actual = expected;
  actual.values[0] += 1e-6f;
  testing::RequireOk(CompareOutputs(100, expected, actual));
  actual.values[3] = 4.25f;
  actual.values[5] = NAN;
  const Status status = CompareOutputs(100, expected, actual);
  testing::CheckError(status, StatusCode::kInvalidArgument, "out[1, 0] is 4.25, expected 4");
  testing::CheckError(status, StatusCode::kInvalidArgument, "2 of 6");
  CHECK_FALSE(CompareOutputs(100, actual, actual).ok());
  actual.dims = {3, 2};
  testing::CheckError(CompareOutputs(100, expected, actual), StatusCode::kInvalidArgument, "3x2");
}

TEST_CASE("random inputs leave most outputs inside their type") {
  for (const char* options :
       {"--dt=s8", "--dt=u8:s8:u8", "--dt=s8:s8:u8", "--dt=u8:s8:f16", "--dt=f32:f32:s8",
        "--dt=u8:s8:s8 --attr-scales=src:common:0.01+wei:per_oc+dst:common:4",
        "--dt=u8:s8:s8 --attr-zero-points=src:common:128 --attr-post-ops=sum+add:s8:per_oc",
        "--dt=f16 --attr-scales=src:common:30000"}) {
    for (const std::string k : {"9", "576", "100000"}) {
      const Problem problem =
          Parsed(std::string("matmul ") + options + " 24x" + k + ":" + k + "x24");
      INFO(problem.ToString());
      const std::vector<HostTensor> inputs = RandomInputs(problem, 3);
      for (const HostTensor& input : inputs) {
        CHECK(std::ranges::min(input.values) < std::ranges::max(input.values));
      }
      const HostTensor dst = testing::Value(ReferenceOutputs(problem, inputs)).at(0);
      std::set<float> distinct;
      int saturated = 0;
      for (const float value : dst.values) {
        const float stored = RoundToType(dst.type, value);
        REQUIRE(std::isfinite(stored));
        distinct.insert(stored);
        saturated += IsInteger(dst.type) && std::abs(stored - value) > 0.5f;
      }
      CHECK(saturated < std::ssize(dst.values) / 3);
      CHECK(distinct.size() > 30);
    }
  }
}

}  // namespace
}  // namespace planreg::importer
