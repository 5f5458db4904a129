// The tensor-core families in OpenCL C, whose PTX no other test assembles. Clang and libclc stand
// in for NVIDIA's OpenCL compiler, which needs a card.
#include "importer/tuner/manifests/space.h"
#include "lib/launch/program_text.h"
#include "tests/lib/cuda/support.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

#ifdef PLANREG_PTXAS
void RunTool(const std::vector<std::string>& command) {
  const Finished finished = Process(command).Wait();
  INFO(finished.err);
  REQUIRE(finished.status == 0);
}

std::string PtxOf(const PlanStep& step, const TempFolder& folder) {
  std::vector<std::string> command = {PLANREG_CLANG,
                                      "--target=nvptx64--nvidiacl",
                                      "-march=sm_80",
                                      "-O2",
                                      "-S",
                                      "-cl-no-stdinc",
                                      "-Xclang",
                                      "-finclude-default-header",
                                      "-Xclang",
                                      "-mlink-builtin-bitcode",
                                      "-Xclang",
                                      PLANREG_LIBCLC,
                                      "-o",
                                      folder / "kernel.ptx",
                                      folder.Write("kernel.cl", internal::JoinSources(step))};
  for (const Parameter& define : step.defines) {
    command.push_back(fmt::format("-D{}={:.0f}", define.name, define.value));
  }
  RunTool(command);
  // This Clang knows no target after sm_86.
  const std::string ptx = ReadFile(folder / "kernel.ptx");
  return ".version 8.4\n.target sm_90\n" + ptx.substr(ptx.find(".address_size"));
}

// Parameters that the descriptor leaves open take their first legal value.
void CheckAssembles(std::string_view descriptor_text, std::string_view problem_text,
                    std::string_view instruction) {
  INFO(descriptor_text);
  const auto descriptor = Value(importer::PartialDescriptor::Parse(descriptor_text));
  const auto families = Value(importer::LoadBuiltInFamilies());
  const auto family = std::ranges::find(families, descriptor.family,
                                        [](const auto& each) { return each.spec.name; });
  REQUIRE(family != families.end());
  importer::ParameterValues values;
  for (const auto& legal : Value(Narrow(*family, descriptor))) values.push_back(legal[0]);
  const Problem problem = Value(Problem::Parse(problem_text));
  const Selector selector = SelectorOfFamily(family->spec, problem, {&values, 1},
                                             {.device = Value(cuda::DescribeDevice(kHopper))});
  const Plan plan = Value(FirstPlan(selector, problem));
  const auto step = std::ranges::find(plan.steps(), "mma_product", &PlanStep::kernel);
  REQUIRE(step != plan.steps().end());

  const TempFolder folder;
  const std::string ptx = Value(internal::RetargetToSm90a(PtxOf(*step, folder), false));
  CHECK(ptx.find(instruction) != std::string::npos);
  RunTool({PLANREG_PTXAS, "-arch=sm_90a", "--warn-on-spills", "--warning-as-error", "-o",
           folder / "kernel.cubin", folder.Write("kernel.ptx", ptx)});
}
#endif

TEST_CASE("The tensor-core families in OpenCL C assemble for sm_90a", "[toolkit]") {
#ifdef PLANREG_PTXAS
  CheckAssembles("matmul_mma:tile_m=64,tile_n=64,warps_m=2,a_along_k=0,b_along_k=0",
                 "matmul --dt=bf16 --stag=ba 72x150:150x88", "mma.sync");
  CheckAssembles("conv_bwd_weights_mma:tile_m=32,tile_n=32,split_k=2,launches=2,window_axes=2",
                 "conv --dir=BWD_W --attr-fpmath=tf32 mb2ic12ih9oc36kh3ph1", "mma.sync");
  const std::string warpgroup =
      ":tile_m=64,tile_n=64,warps_m=4,warpgroups=1,window_axes=2,weights_ic_last=1";
  CheckAssembles("conv_bwd_data_mma" + warpgroup,
                 "conv --dir=BWD_D --dt=f16 mb1ic72ih9oc40oh5kh3sh2ph1", "wgmma.mma_async");
  CheckAssembles("conv_fwd_mma" + warpgroup, "conv --dir=FWD_I --dt=u8:s8:f32 mb1ic16ih9oc80kh3ph1",
                 "wgmma.mma_async");
#else
  ReportSkip("there is no CUDA toolkit, with Clang and libclc beside it");
#endif
}

}  // namespace
}  // namespace planreg::testing
