#include "lib/model/residual.h"
#include "lib/select/bucket_index.h"
#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

// A kernel's linear and corrected times, by the evaluator and the network that the fitter uses.
std::pair<float, float> FittersTimes(const internal::StoredBucket& bucket, const DeviceInfo& device,
                                     const schema::Descriptor& kernel, const Problem& problem) {
  const internal::Family& family = *bucket.families[0];
  const internal::DeviceFacts facts = internal::FactsOf(device);
  std::vector<double> values(family.program.size());
  family.program.EvaluateAll(internal::InputsOf(kernel, facts, &problem), values.data());
  float features[internal::kMaxFeatures][internal::kShortlist] = {};
  for (size_t i = 0; i < family.record.features.size(); ++i) {
    features[i][0] = static_cast<float>(values[family.record.features[i]->node]);
  }
  const auto linear_ns = static_cast<float>(values[family.record.time_ns]);
  const uint32_t kernels[internal::kShortlist] = {kernel.model()->residual_index()};
  float times_ns[internal::kShortlist] = {linear_ns};
  internal::ApplyResidual(*bucket.record->groups()->Get(0)->residual(), features, kernels, 1,
                          times_ns);
  return {linear_ns, times_ns[0]};
}

TEST_CASE("A lookup picks the best of the shortlist, at the time that the fitter predicts") {
  const Registry registry =
      Value(Registry::Open(PLANREG_SOURCE_DIR "/tools/bench/h200_conv_f16.reg"));
  const internal::StoredBucket& bucket = RegistryAccess::Of(registry).buckets().at(0);
  REQUIRE(bucket.record->groups()->Get(0)->residual());
  const Selector selector = Value(Selector::Create(registry));
  const Traits traits =
      Parsed("conv --dir=FWD_I --dt=f16 --stag=axb --dtag=axb mb1ic8ih8oc8kh1").traits();
  internal::Random random(5);
  for (int round = 0; round < 200; ++round) {
    const Problem problem = RandomConv(random, traits);
    INFO(problem.ToString());
    std::vector<std::pair<float, float>> times;
    for (const schema::Descriptor* kernel : *bucket.record->groups()->Get(0)->descriptors()) {
      times.push_back(FittersTimes(bucket, selector.device(), *kernel, problem));
      if (round >= 10) continue;
      REQUIRE(Best(selector, problem, {.kernel = internal::View(kernel->name())}).time_ns ==
              Approx(times.back().second).epsilon(1e-4));
    }
    std::sort(times.begin(), times.end());
    float best_ns = INFINITY;
    for (int i = 0; i < internal::kShortlist; ++i) best_ns = std::min(best_ns, times[i].second);
    // Where the shortlist ends in a tie, either kernel may be on it.
    if (times[internal::kShortlist].first < 1.0001 * times[internal::kShortlist - 1].first)
      continue;
    REQUIRE(Best(selector, problem).time_ns == Approx(best_ns).epsilon(1e-4));
    REQUIRE(Best(selector, problem, {.deterministic = true}).time_ns ==
            Best(selector, problem).time_ns);
  }
}

}  // namespace
}  // namespace planreg::testing
