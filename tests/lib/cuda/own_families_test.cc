// The families in CUDA C++ that come with planreg. NVRTC compiles them for Hopper, and the stand-in
// compares each kernel's parameters with its manifest's arguments. Only a card can check results.
#include <map>

#include "importer/tuner/manifests/space.h"
#include "planreg/writer.h"
#include "tests/lib/cuda/support.h"

namespace planreg::testing {
namespace {

struct Sample {
  std::string label;  // Empty for the first preset that fits.
  std::string problem;
};

// Among them are each way of storing a tile, and each size of input.
const std::map<std::string, std::vector<Sample>> kSamples = {
    {"matmul_hopper",
     {{"128x128_t2", "matmul --dt=f16 --bia-dt=f16 --attr-post-ops=sum+gelu_tanh 200x64:64x256"},
      {"16x64_x1_k4_r4_tb1",
       "matmul --attr-fpmath=tf32 --wtag=acb --attr-post-ops=add:f32:6 2x4x512:2x512x255"}}},
    {"conv_pointwise_hopper",
     {{"64x64_r2_f1", "conv --dir=FWD_B --dt=bf16 --stag=abx --dtag=abx mb2ic64ih8oc40kh1"}}},
    {"conv_fwd_hopper",
     {{"128x16_t2_u1",
       "conv --dir=FWD_I --dt=u8:s8:s8 --attr-scales=wei:per_oc mb2ic32ih9oc3kh3ph1"},
      {"64x64_k4_r2_u1_f1", "conv --dir=FWD_I --dt=f16 --dtag=abx mb2ic32ih9oc40kh3ph1"}}},
    {"depthwise_hopper",
     {{"k5s2_7x7x32_p1x7", "conv --dir=FWD_B --attr-post-ops=sum+gelu_erf g8ic8ih9oc8kh5sh2ph2"}}},
    {"rms_norm_rows", {{"", "rms_norm rows=3 cols=64"}}},
    {importer::ReferenceFamilyName("rms_norm"), {{"", "rms_norm rows=3 cols=64"}}},
};

void CheckSample(const importer::FamilyDefinition& family, const Sample& sample) {
  INFO(family.spec.name << " on " << sample.problem);
  const Problem problem = Value(Problem::Parse(sample.problem));
  const DeviceInfo card = Value(cuda::DescribeDevice(kHopper));
  Writer writer;
  RequireOk(writer.AddDevice(card));
  Value(writer.AddFamily(family.spec));
  std::vector<importer::ParameterValues> presets = Value(importer::Enumerate(family.presets));
  const auto found = std::ranges::find_if(presets, [&](const importer::ParameterValues& values) {
    const Result<std::string> name =
        writer.AddDescriptor(card.name, problem, family.spec.name, values);
    return name.ok() && name->ends_with(sample.label);
  });
  REQUIRE(found != presets.end());
  const Selector selector =
      SelectorOfFamily(family.spec, problem, {&*found, 1}, {.device = card, .api = Api::kCuda});
  cuda::ProgramCache programs = Value(cuda::ProgramCache::Create());
  RequireOk(cuda::Launcher::Prepare(Value(FirstPlan(selector, problem)), &programs).status());
}

TEST_CASE("Every family in CUDA C++ compiles, and takes its manifest's arguments", "[toolkit]") {
  UseStandIn(kHopper);
  if (!HasNvrtc()) return;
  std::vector<importer::FamilyDefinition> families = Value(importer::LoadBuiltInFamilies());
  std::erase_if(families, [](const auto& family) { return family.spec.api != Api::kCuda; });
  for (auto& family : Value(importer::LoadFamily(PLANREG_SOURCE_DIR "/tools/examples/rms_norm"))) {
    families.push_back(std::move(family));
  }
  REQUIRE(families.size() == kSamples.size());
  for (const importer::FamilyDefinition& family : families) {
    for (const Sample& sample : kSamples.at(family.spec.name)) CheckSample(family, sample);
  }
}

}  // namespace
}  // namespace planreg::testing
