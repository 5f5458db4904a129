#include "lib/model/residual.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "lib/base/random.h"
#include "tests/importer/fit/synthetic.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using internal::kLinearTimeSource;
using internal::kNoDivisor;
using internal::kShortlist;

constexpr size_t kResidualFeatures = 3;
constexpr size_t kResidualKernels = 5;
constexpr float kOctaveBits = 0x1p23f;
constexpr float kBitsOfOne = 127 * kOctaveBits;

schema::ResidualInput Log2Input(uint8_t source, uint8_t divisor = kNoDivisor,
                                uint8_t quotient = 0) {
  return {0x1p-4f, 0x1p10f, 0, kBitsOfOne, 1 / kOctaveBits, source, divisor, quotient};
}

schema::ResidualT RandomResidual() {
  internal::Random random(9);
  const auto draw = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(0.4 * random.Uniform() - 0.2);
    return values;
  };
  schema::ResidualT residual;
  residual.inputs = {Log2Input(0), Log2Input(kLinearTimeSource), Log2Input(0, 1, 2)};
  residual.code_size = 2;
  residual.kernel_codes = draw(2 * kResidualKernels);
  residual.hidden_biases = draw(16);
  residual.hidden_weights = draw(size_t{5} * 16);
  residual.output_weights = draw(16);
  return residual;
}

struct ResidualQuery {
  using Times = std::array<float, kShortlist>;

  explicit ResidualQuery(uint64_t seed) {
    internal::Random random(seed);
    for (int lane = 0; lane < kShortlist; ++lane) {
      for (auto& row : features) row[lane] = static_cast<float>(random.LogUniform(1, 100));
      kernels[lane] = static_cast<uint32_t>(random.Between(0, kResidualKernels - 1));
      times_ns[lane] = static_cast<float>(random.LogUniform(1, 1000));
    }
  }

  Times Run(const schema::Residual& residual, int count = kShortlist) const {
    Times corrected = times_ns;
    internal::ApplyResidual(residual, features, kernels, count, corrected.data());
    return corrected;
  }

  float features[kResidualFeatures][kShortlist];
  uint32_t kernels[kShortlist];
  Times times_ns;
};

bool AreUsableTimes(const ResidualQuery::Times& times_ns) {
  return std::ranges::all_of(times_ns, [](float time) { return time > 0 && std::isfinite(time); });
}

TEST_CASE("A residual computes what its schema says") {
  schema::ResidualT residual;
  residual.inputs = {Log2Input(0, 1, 2)};
  residual.code_size = 1;
  residual.kernel_codes = {0, 1, -9, 0, 0};
  residual.hidden_biases = {0, 0, 0, 0.5f, 0, 0, 0, 0};
  residual.hidden_weights = {0, 0, 0, 1, 0, 0, 0, 0, /* code: */ 0, 0, 0, 2, 0, 0, 0, 0};
  residual.output_weights = {0, 0, 0, 0.125f, 0, 0, 0, 0};
  residual.output_bias = -0.25f;

  ResidualQuery query(1);
  for (uint32_t lane = 0; lane < 3; ++lane) {
    query.features[0][lane] = 96;
    query.features[1][lane] = 3;
    query.features[2][lane] = 4;
    query.kernels[lane] = lane;
  }
  const ResidualQuery::Times times_ns = query.Run(*PackedResidual(residual));
  const double unit[] = {3.5, 5.5, 0};  // max(0, log2(96 / 12) + 0.5 + 2 * code)
  for (int lane = 0; lane < 3; ++lane) {
    const double factor = std::pow(1 + (0.125 * unit[lane] - 0.25) / 16, 16);
    CHECK(std::abs(times_ns[lane] / query.times_ns[lane] - factor) < 1e-5);
  }
}

TEST_CASE("The other lanes do not change a bit") {
  const PackedResidual residual(RandomResidual());
  for (uint64_t seed = 0; seed < 50; ++seed) {
    ResidualQuery query(seed);
    ResidualQuery::Times expected = query.Run(*residual);
    REQUIRE(expected != query.times_ns);
    for (int count = kShortlist; count > 0; --count) {
      CHECK(query.Run(*residual, count) == expected);
      expected[count - 1] = query.times_ns[count - 1];
      query.kernels[count - 1] = 0x7fffffff;
      query.features[0][count - 1] = std::nanf("");
    }
  }
}

TEST_CASE("Corrected times are positive and finite whatever goes in") {
  constexpr float kMax = std::numeric_limits<float>::max();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  schema::ResidualT overflowing = RandomResidual();
  for (float& weight : overflowing.hidden_weights) weight = weight > 0 ? kMax : -kMax;
  for (const schema::ResidualT& unpacked : {RandomResidual(), overflowing}) {
    const PackedResidual residual(unpacked);
    RequireOk(internal::ValidateResidual(*residual, kResidualFeatures, kResidualKernels));
    for (const float odd : {std::nanf(""), kInfinity, -kInfinity, kMax, 0.0f, -1.0f}) {
      ResidualQuery query(2);
      for (size_t i = 0; i < kResidualFeatures; ++i) query.features[i][i] = odd;
      query.times_ns[5] = odd;
      CHECK(AreUsableTimes(query.Run(*residual)));
    }
  }
}

TEST_CASE("A residual that is inconsistent is refused") {
  const auto check = [](std::string_view message,
                        const std::function<void(schema::ResidualT&)>& spoil) {
    schema::ResidualT residual = RandomResidual();
    spoil(residual);
    CheckError(
        internal::ValidateResidual(*PackedResidual(residual), kResidualFeatures, kResidualKernels),
        StatusCode::kDamaged, message);
  };
  check("sizes", [](auto& r) { r.hidden_weights.pop_back(); });
  check("sizes", [](auto& r) { r.output_weights.pop_back(); });
  check("sizes", [](auto& r) {
    r.hidden_biases.resize(12);
    r.output_weights.resize(12);
    r.hidden_weights.resize(size_t{5} * 12);
  });
  check("sizes", [](auto& r) {
    r.inputs.resize(internal::kMaxResidualInputs, Log2Input(0));
    r.hidden_weights.resize((internal::kMaxResidualInputs + 2) * 16);
  });
  check("kernels", [](auto& r) { r.kernel_codes.pop_back(); });
  check("input", [](auto& r) { r.inputs[0] = Log2Input(3); });
  check("input", [](auto& r) { r.inputs[0] = Log2Input(0, 3, 1); });
  check("input", [](auto& r) { r.inputs[0] = Log2Input(0, 1, kNoDivisor); });
  check("not finite", [](auto& r) { r.kernel_codes[3] = std::nanf(""); });
  check("not finite", [](auto& r) { r.output_bias = std::numeric_limits<float>::infinity(); });
}

TEST_CASE("A residual with any one bit flipped is refused or harmless") {
  const std::vector<uint8_t> original = PackedResidual(RandomResidual()).Bytes();
  int refused = 0, harmless = 0;
  for (size_t bit = 0; bit < 8 * original.size(); ++bit) {
    std::vector<uint8_t> bytes = original;
    bytes[bit / 8] ^= 1 << bit % 8;
    if (!flatbuffers::Verifier(bytes.data(), bytes.size()).VerifyBuffer<schema::Residual>(nullptr))
      continue;
    const schema::Residual& residual = *flatbuffers::GetRoot<schema::Residual>(bytes.data());
    if (internal::ValidateResidual(residual, kResidualFeatures, kResidualKernels).ok()) {
      REQUIRE(AreUsableTimes(ResidualQuery(bit).Run(residual)));
      ++harmless;
    } else {
      ++refused;
    }
  }
  CHECK(refused > 0);
  CHECK(harmless > 0);
}

}  // namespace
}  // namespace planreg::testing
