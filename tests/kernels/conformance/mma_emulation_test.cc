// Runs the tensor-core families on any device, with mma_emulation.cl in place of their PTX. Each
// case costs a slow compilation, so there is about one for each way of laying out operands.
#include "importer/tuner/device/checker.h"
#include "importer/tuner/manifests/space.h"
#include "tests/kernels/conformance/repeat.h"
#include "tests/support/backend.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

FamilyDefinition EmulatedFamily(std::string_view name) {
  for (FamilyDefinition& family : testing::Value(LoadBuiltInFamilies())) {
    if (family.spec.name != name) continue;
    for (SourceFile& source : family.spec.sources) {
      if (source.name == "common/mma_ptx.cl")
        source.text =
            testing::ReadFile(PLANREG_SOURCE_DIR "/tests/kernels/conformance/mma_emulation.cl");
    }
    for (StepSpec& step : family.spec.steps) step.options.clear();
    return family;
  }
  FAIL("there is no family " << name);
  return {};
}

// Parameters that the descriptor leaves open take their first legal value.
void CheckEmulated(std::string_view descriptor_text, std::string_view problem_text) {
  using testing::RequireOk;
  using testing::Value;
  const PartialDescriptor descriptor = Value(PartialDescriptor::Parse(descriptor_text));
  const FamilyDefinition family = EmulatedFamily(descriptor.family);
  ParameterValues values;
  for (const auto& legal : Value(Narrow(family, descriptor))) values.push_back(legal[0]);
  const Problem problem = Value(Problem::Parse(problem_text));

  const auto queue = testing::OpenTestQueue("cpu");
  DeviceInfo device = queue->device().info;
  device.compute_capability = 90;
  Writer writer;
  RequireOk(writer.AddDevice(device));
  Value(writer.AddFamily(family.spec));
  const std::string name =
      Value(writer.AddDescriptor(device.name, problem, family.spec.name, values));
  writer.Fit({.with_residual = false});
  const testing::TempFolder folder;
  RequireOk(writer.Publish(folder / "emulated.planreg"));
  const Selector selector =
      Value(Selector::Create(Value(Registry::Open(folder / "emulated.planreg"))));

  Plan plan;
  RequireOk(ResolveKernel(selector, problem, name, &plan));
  Checker checker(queue.get());
  const Execution execution = Value(checker.Check(selector, problem, plan));
  INFO((execution.fault ? execution.fault->message : ""));
  CHECK(!execution.fault);
  CHECK(HaveSameBits(execution, Value(checker.Check(selector, problem, plan))));
}

TEST_CASE("Emulated warps add slices and parts in one launch") {
  CheckEmulated(
      "conv_fwd_mma:tile_m=16,tile_n=16,slices=2,split_k=2,window_axes=2,weights_ic_last=1",
      "conv --dir=FWD_B --dt=f16 --attr-post-ops=sum+relu mb1ic56ih6iw7oc24kh3kw3ph1pw1");
}

TEST_CASE("Emulated warps transpose 16-bit operands") {
  CheckEmulated("matmul_mma:tile_m=64,tile_n=64,warps_m=2,a_along_k=0,b_along_k=0",
                "matmul --dt=bf16 --stag=ba 72x150:150x88");
}

TEST_CASE("Emulated warps transpose bytes") {
  CheckEmulated("matmul_mma:tile_m=16,tile_n=128,warps_n=2,a_along_k=1,b_along_k=0",
                "matmul --dt=u8:s8:s32 19x272:272x144");
}

TEST_CASE("Emulated warps transpose tf32, and a second launch adds the parts") {
  CheckEmulated("conv_bwd_weights_mma:tile_m=32,tile_n=32,split_k=2,launches=2,window_axes=2",
                "conv --dir=BWD_W --attr-fpmath=tf32 mb2ic12ih9oc36kh3ph1");
}

TEST_CASE("Emulated warpgroups take stride phases") {
  CheckEmulated(
      "conv_bwd_data_mma:tile_m=64,tile_n=64,warps_m=4,warpgroups=1,window_axes=2,"
      "weights_ic_last=1",
      "conv --dir=BWD_D --dt=f16 mb1ic72ih9oc40oh5kh3sh2ph1");
}

TEST_CASE("Emulated warpgroups gather few channels and subtract a zero point") {
  CheckEmulated(
      "conv_fwd_mma:tile_m=64,tile_n=64,warps_m=4,warpgroups=1,gathers=1,window_axes=2,"
      "weights_ic_last=1",
      "conv --dir=FWD_I --dt=u8:s8:f32 --attr-zero-points=src:common:3 mb1ic16ih9oc80kh3ph1");
}

TEST_CASE("Emulated warps take odd sizes, and a mask that all batches share") {
  CheckEmulated("matmul_mma:tile_m=16,tile_n=32,a_along_k=1,gathers=1,gathers_b=1,ragged=1",
                "matmul --attr-fpmath=tf32 --attr-post-ops=add:bf16:6 2x19x37:2x37x35");
}

TEST_CASE("Emulated warps shift rows of every alignment into place") {
  const std::string types = GENERATE("--dt=f16", "--dt=s8:s8:s32", "--attr-fpmath=tf32");
  CheckEmulated("matmul_mma:tile_m=16,tile_n=16,a_along_k=1,b_along_k=1,gathers=2,gathers_b=1",
                "matmul " + types + " --wtag=acb 2x19x77:2x77x24");
}

}  // namespace
}  // namespace planreg::importer
