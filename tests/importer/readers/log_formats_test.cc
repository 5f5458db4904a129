#include <fmt/core.h>

#include <map>

#include "tests/importer/readers/workload_checks.h"

namespace planreg::testing {
namespace {

constexpr std::string_view kLoggedShape = "mb2_ic8oc16_ih9oh9kh3sh1dh0ph1_iw9ow9kw3sw1dw0pw1";

std::string VerboseConv(std::string_view start, std::string_view tensors,
                        std::string_view attributes = "") {
  return fmt::format(
      "{},exec,cpu,convolution,jit:avx2,forward_inference,{},{},alg:convolution_direct,{},0.5\n",
      start, tensors, attributes, kLoggedShape);
}

std::string ConvWith(std::string_view options) {
  return fmt::format("conv --dir=FWD_I {} mb2ic8ih9oc16kh3ph1", options);
}

constexpr std::string_view kOpenTensors =
    "src:f32:a:blocked:acdb::f0 wei:f32:ap:blocked:Acdb16a::f0 bia:undef::undef::: "
    "dst:f32:a:blocked:acdb::f0";

TEST_CASE("verbose: every version's start of line is read") {
  std::string log;
  for (const char* start : {"dnnl_verbose", "onednn_verbose", "onednn_verbose,primitive",
                            "onednn_verbose,v1,primitive", "onednn_verbose,1693533460193.346924",
                            "onednn_verbose,v1,1693533460193.346924,primitive"}) {
    log += VerboseConv(start, kOpenTensors);
  }
  CheckReads(log, {{6, ConvWith("")}});
}

TEST_CASE("verbose: layouts that oneDNN chose are any") {
  CheckReads(VerboseConv("onednn_verbose,v1,primitive",
                         "src:bf16::blocked:aBcd16b::f0 wei:bf16::blocked:abcd::f0 "
                         "bia:f32:a:blocked:a::f0 dst:f32:a:blocked:acdb::f0"),
             {{1, ConvWith("--dt=bf16:bf16:f32 --bia-dt=f32 --stag=aBcd16b --wtag=abcd")}});
  CheckReads(VerboseConv("onednn_verbose",
                         "src_u8:p:blocked:aBcd16b:f0 wei_s8::blocked:cdba:f1:s8m1 "
                         "bia_undef::undef::f0 dst_s8::blocked:acdb:f0"),
             {{1, ConvWith("--dt=u8:s8:s8 --dtag=acdb")}});
}

TEST_CASE("verbose: attributes of each version") {
  const std::pair<const char*, const char*> cases[] = {
      {"attr-post-ops:sum:0.5+binary_add:f32:2+eltwise_relu:0.1 ",
       "--attr-post-ops=sum:0.5+add:f32:per_oc+relu:0.1"},
      {"attr-scratchpad:user attr-fpmath_mode:fpmath_mode_bf16 ", "--attr-fpmath=bf16"},
      {"attr-fpmath:tf32 attr-deterministic:1", "--attr-fpmath=tf32 --attr-deterministic=true"},
      {"attr-scales:src0:0:f32+wei:1:f32", "--attr-scales=src:common+wei:per_oc"},
      {"attr-oscale:0:0.25 ", "--attr-scales=wei:common:0.25"},
      {"scratchpad_mode:user;oscale:2;post_ops:'sum;eltwise_bounded_relu:6;';",
       "--attr-scales=wei:per_oc --attr-post-ops=sum+clip:0:6"}};
  for (const auto& [attributes, options] : cases) {
    CheckReads(VerboseConv("onednn_verbose", kOpenTensors, attributes), {{1, ConvWith(options)}});
  }
}

TEST_CASE("verbose: an unsupported attribute is shown or skipped, and never dropped") {
  const std::string log = VerboseConv("onednn_verbose", kOpenTensors) +
                          VerboseConv("onednn_verbose", kOpenTensors, "attr-post-ops:eltwise_tanh");
  const importer::Workload usable = Value(ReadContents(log));
  CheckProblems(usable, {{1, ConvWith("")}});
  CheckReportHas(usable, "skipped 1 convolution, first at ");
  CheckReportHas(usable, "w:2: '--attr-post-ops=eltwise_tanh' is not supported");
  const importer::Workload shown = Value(ReadContents(log, {.keeps_unsupported = true}));
  REQUIRE(shown.entries.size() == 2);
  CheckError(shown.entries[1].unsupported, StatusCode::kUnsupported, "w:2");
}

TEST_CASE("verbose: matmul, inner product and deconvolution") {
  CheckReads(
      "onednn_verbose,exec,cpu,matmul,brg,undef,src_f32::blocked:abc:f0 wei_f32::blocked:acb:f0 "
      "bia_f32::blocked:abc:f0_mask4 dst_f32::blocked:abc:f0,,,3x8x4:1x4x5:3x8x5,1\n"
      "onednn_verbose,v1,primitive,exec,gpu:0,matmul,jit,undef,src:f16::blocked:ab:64x1:f0 "
      "wei:f16:a:blocked:ab:16x1:f0 dst:f16::blocked:ab::f0,,,16x32:32x8,1\n"
      "onednn_verbose,exec,cpu,inner_product,gemm,backward_weights,src_f32::blocked:ab:f0 "
      "wei_f32::blocked:ba:f0 bia_f32::blocked:a:f0 dst_f32::blocked:ab:f0,,,mb8ic20oc10,1\n"
      "onednn_verbose,exec,cpu,deconvolution,jit,backward_data,src_f32::blocked:acb:f0 "
      "wei_f32::blocked:Bca8b:f0 bia_undef::undef::f0 dst_f32::blocked:acb:f0,,"
      "alg:deconvolution_direct,mb1_ic4oc2_iw7ow14kw4sw2dw0pw1,1\n",
      {{1, "matmul --bia-dt=f32 --bia_mask=4 --stag=abc --wtag=acb --dtag=abc 3x8x4:1x4x5"},
       {1, "matmul --dt=f16 --dtag=ab --strides=64x1:: 16x32:32x8"},
       {1, "ip --dir=BWD_WB --stag=ab --dtag=ab mb8ic20oc10"},
       {1, "deconv --dir=BWD_D --stag=acb --dtag=acb mb1ic4oc2iw7kw4sw2pw1"}});
}

TEST_CASE("verbose: a line that is cut short is never read as a smaller problem") {
  const std::string line =
      "onednn_verbose,exec,cpu,matmul,brg,undef,src_f32::blocked:ab:f0 wei_f32::blocked:ab:f0 "
      "dst_f32::blocked:ab:f0,,,16x32:32x128,";
  for (size_t size = line.find("cpu"); size < line.size(); ++size) {
    const importer::Workload workload = Value(ReadContents(line.substr(0, size) + line + "0.1"));
    CheckProblems(workload, {{1, "matmul --stag=ab --wtag=ab --dtag=ab 16x32:32x128"}});
    CHECK(workload.skipped.size() == 1);
  }
}

std::map<std::string, int64_t> CountsByOperation(const importer::Workload& workload) {
  std::map<std::string, int64_t> counts;
  for (const auto& entry : workload.entries) {
    counts[std::string(entry.problem.operation())] += entry.count;
  }
  for (const importer::Skipped& skipped : workload.skipped) counts[skipped.name] += skipped.count;
  return counts;
}

TEST_CASE("recorded logs and public files are read in full", "[shared]") {
  const auto folder = SharedData("");
  if (!folder) return;
  const auto counts_of = [&](const char* name) {
    return CountsByOperation(Value(importer::ReadWorkloadFile(*folder / name, {})));
  };
  using Counts = std::map<std::string, int64_t>;
  CHECK(
      counts_of("verbose/v2.6.3_level1.log") ==
      Counts{{"conv", 15}, {"deconv", 3}, {"bnorm", 6}, {"ip", 4}, {"matmul", 4}, {"reorder", 1}});
  const Counts newer = {{"conv", 15}, {"deconv", 3}, {"bnorm", 5},
                        {"ip", 4},    {"matmul", 4}, {"reorder", 1}};
  CHECK(counts_of("verbose/v3.13.4_level2.log") == newer);
  CHECK(counts_of("verbose/v3.13.4_all.log") == newer);
  CHECK(counts_of("miopendriver/Mobilenet_v1_FP32_BS4.txt") == Counts{{"conv", 20}});
  CHECK(counts_of("miopendriver/Resnet50_v1.5_FP16_BS128.txt") == Counts{{"conv", 59}});
  CHECK(counts_of("tunableop/image_embed.csv") == Counts{{"matmul", 2076}});
}

TEST_CASE("MIOpenDriver: short and long flags, passes and defaults") {
  const std::string plain = " --stag=abx --wtag=abx --dtag=abx ";
  const std::string shape = "mb4ic8ih14iw12oc6kh3kw1sh2sw1ph2pw0dh1dw0";
  CheckReads(
      "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 4 -c 8 -H 14 -W 12 "
      "-k 6 -y 3 -x 1 -p 2 -q 0 -u 2 -v 1 -l 2 -j 1 -m conv -g 1 -F 2 -t 1\n"
      "MIOpenDriver.exe convfp16 --batchsize 4 --in_channels=8 --in_h 14 --in_w 12 \\\n"
      "  --out_channels 6 --fil_w 1 --pad_h 2 --conv_stride_h 2 --conv_stride_d 0 \\\n"
      "  --Dilation_H 2 --forw 6 --bias 1 2>&1 | tee log\n"
      "MIOpenDriver conv -V 0; MIOpenDriver convint8 -g 0  # Two commands.\n",
      {{2, "conv --dir=BWD_D --dt=f16" + plain + shape},
       {1, "conv --dir=BWD_W --dt=f16 --bia-dt=f16" + plain + shape},
       {1, "conv --dir=FWD_I" + plain + "mb100ic3ih32oc32kh3"},
       {1, "conv --dir=BWD_D" + plain + "mb100ic3ih32oc32kh3"},
       {1, "conv --dir=BWD_W" + plain + "mb100ic3ih32oc32kh3"},
       {1, "conv --dir=FWD_I --dt=s8:s8:s32" + plain + "mb100ic3ih32oc32kh3"}});
}

TEST_CASE("MIOpenDriver: layouts, groups, three axes, transposition and padding modes") {
  CheckReads(
      "MIOpenDriver convbfp16 -F 1 -n 1 -c 8 -k 8 -g 4 -I NHWC -f NHWC -O NHWC -u 2 -v 2 -y 5 -z "
      "same\n"
      "MIOpenDriver conv -F 1 -n 1 --spatial_dim 3 --in_d 5 --fil_d 1 -p 7 --pad_mode valid\n"
      "MIOpenDriver conv -F 1 -n 1 -m trans -H 7 -W 7 -u 2 -v 2 -p 1 -q 1 -Y 1\n",
      {{1,
        "conv --dir=FWD_I --dt=bf16 --stag=axb --wtag=abxc --dtag=axb "
        "g4mb1ic8oc8ih32iw32kh5kw3sh2sw2ph1pw0"},
       {1, "conv --dir=FWD_I --stag=abx --wtag=abx --dtag=abx mb1ic3oc32id5ih32iw32kd1kh3kw3"},
       {1,
        "deconv --dir=FWD_I --stag=abx --wtag=bax --dtag=abx "
        "mb1ic3oc32ih7iw7oh14ow13kh3kw3sh2sw2ph1pw1"}});
}

TEST_CASE("MIOpenDriver: a search shows a problem, but is no run of it") {
  const std::string search = "Command [LogCmdFindConvolution] ./bin/MIOpenDriver conv -F 1\n";
  const std::string run = "Command [LogCmdConvolution] ./bin/MIOpenDriver conv -F 1\n";
  CHECK(Value(ReadContents(search + search)).entries.at(0).count == 1);
  CHECK(Value(ReadContents(search + run + run)).entries.at(0).count == 2);
}

TEST_CASE("MIOpenDriver: what cannot be read is named") {
  CheckOnlySkips("MIOpenDriver poolfp16 -n 1", "other operations: 1 poolfp16");
  CheckOnlySkips("\nMIOpenDriver conv --batchsiz 4", "w:2: unknown flag '--batchsiz'");
  CheckOnlySkips("MIOpenDriver conv -n $BATCH", "--batchsize is '$batch'");
  CheckOnlySkips("MIOpenDriver conv -n 4 -c", "-c has no value");
  CheckOnlySkips("MIOpenDriver conv -u 0", "--conv_stride_h is '0'");
  CheckOnlySkips("MIOpenDriver conv -I NCHWc4", "--in_layout 'nchwc4' is not supported");
  CheckOnlySkips("MIOpenDriver conv -F 1 -g 2", "g2 does not divide");
}

TEST_CASE("batch norms of oneDNN and MIOpen") {
  CheckReads(
      "onednn_verbose,exec,cpu,batch_normalization,jit,forward_training,data_f32::blocked:acdb:f0 "
      "diff_undef::undef::f0,,flags:SR,mb2ic16ih7iw7,1\n"
      "onednn_verbose,v1,primitive,exec,cpu,batch_normalization,jit,backward,"
      "data:bf16::blocked:ab::f0 diff:bf16::blocked:ab::f0,,flags:,mb8ic32,1\n"
      "MIOpenDriver bnormfp16 -n 4 -c 8 -H 5 -W 6 -m 1 --forw 2 -b 0 --layout NHWC\n"
      "MIOpenDriver bnorm -n 4 -c 8 -D 2 -H 5 -W 6 -m 1 --forw 0 -b 1 -s 1\n"
      "MIOpenDriver bnorm -n 4 -c 8 -H 5 -W 6 -m 0 --forw 1 -b 0 -r 1\n",
      {{1, "bnorm --dir=FWD_D --tag=acdb --flags=CHR mb2ic16ih7"},
       {1, "bnorm --dir=BWD_DW --dt=bf16 --tag=ab mb8ic32"},
       {1, "bnorm --dir=FWD_I --dt=f16 --tag=axb --flags=GCH mb4ic8ih5iw6"},
       {1, "bnorm --dir=BWD_DW --flags=CH mb4ic8id2ih5iw6"},
       {1, "bnorm --dir=FWD_D --flags=CH mb4ic240"}});
}

TEST_CASE("MIOpenDriver: current batch norms") {
  CheckProblems(ReadCase("logs/miopen_bnorm_current.log"),
                {{1, "bnorm --dt=f16 --flags=CH mb32ic64ih56"}});
  CheckProblems(ReadCase("logs/miopen_bnorm_relu.log"),
                {{1, "bnorm --tag=axb --flags=CHR mb32ic64ih56"}});
  CheckProblems(ReadCase("logs/miopen_bnorm_both.log"), {{1, "bnorm --flags=CH mb8ic16ih4"}});
  CheckReads(
      "MIOpenDriver bnorm -m 1 -b 1 -f 3\nMIOpenDriver bnorm -m 1 -F 2 -b 1 -I 1\nMIOpenDriver "
      "bnorm -m 1 -Q 1\n",
      {{1, "bnorm --dir=BWD_DW --flags=CHR mb32ic3ih32"},
       {1, "bnorm --dir=FWD_I --flags=GCH mb32ic3ih32"},
       {1, "bnorm --flags=CH mb32ic3ih32"}});
  CheckOnlySkips("MIOpenDriver bnorm -f 7 -x 6", "--activ_mode '7' is not supported");
}

TEST_CASE("MIOpenDriver: only a logged transposed convolution counts one group's channels") {
  const std::string options = "deconv --dir=FWD_I --stag=abx --wtag=acbx --dtag=abx ";
  CheckProblems(
      ReadCase("logs/miopen_grouped_trans.log"),
      {{1, options + "g4mb1ic64ih8oc64kh4sh2ph1"}, {1, options + "g64mb1ic64ih8oc64kh4sh2ph1"}});
  const std::string command = "MIOpenDriver conv -n 1 -c 8 -k 4 -m trans -g 2 -F 1\n";
  CheckReads(command + "[LogCmdConvolution] ./bin/" + command,
             {{1, options + "g2mb1ic8ih32oc4kh3"}, {1, options + "g2mb1ic8ih32oc8kh3"}});
}

TEST_CASE("MIOpenDriver: the math type permits tf32, for f32 alone") {
  const std::string conv = "conv --dir=FWD_I --stag=abx --wtag=abx --dtag=abx ";
  CheckProblems(
      ReadCase("logs/miopen_tf32.log"),
      {{1, conv + "--attr-fpmath=tf32 mb1ic64ih8oc16kh3"}, {1, conv + "mb1ic64ih8oc16kh3"}});
  CheckReads("MIOpenDriver convfp16 -F 1 -M 0 --use_hip_graph 1",
             {{1, conv + "--dt=f16 mb100ic3ih32oc32kh3"}});
  CheckOnlySkips("MIOpenDriver convfp16 -U fp8", "--in_cast_type is not supported");
}

TEST_CASE("heavy calls that are not read have lines of their own") {
  const importer::Workload mixed = ReadCase("logs/mixed_rocm.log");
  CHECK(mixed.entries.size() == 1);
  CheckReportHas(mixed, "skipped 1 hipblaslt-bench, first at ");
  CheckReportHas(mixed, "skipped 1 rocblas-bench, first at ");
  CHECK(mixed.report.size() == 3);
  CheckOnlySkips("MIOpenDriver CBAInferfp16 -n 1", "skipped 1 CBAInferfp16, first at ");
  CheckOnlySkips("onednn_verbose,v1,primitive,exec,gpu,sdpa,ocl,undef,,,,1x2,0.1",
                 "no problem for attention");
}

TEST_CASE("verbose: forms of current versions") {
  CheckProblems(ReadCase("logs/onednn_host_scalar.log"),
                {{1,
                  "matmul --dt=s8:s8:f16 --stag=ab --wtag=ba --dtag=ab --attr-scales=src:common "
                  "64x768:768x2304"}});
  CheckProblems(ReadCase("logs/onednn_negative_pad.log"),
                {{1, "conv --dir=FWD_I --stag=acdb --dtag=acdb mb1ic8ih8oc8oh6kh1ph(-1)"}});
  CheckProblems(ReadCase("logs/onednn_residual_any_dst.log"),
                {{1,
                  "conv --dir=FWD_I --dt=f16 --dtag=acdb --attr-post-ops=add:f16:per_tensor+relu "
                  "mb8ic64ih56oc64kh3ph1"}});
  CHECK(ReadCase("logs/onednn_zero_stride.log")
            .entries.at(0)
            .problem.SameKey(Value(Problem::Parse(
                "matmul --dt=f16 --stag=abc --wtag=abc --dtag=abc 4x56x32:1x32x64"))));
}

TEST_CASE("TunableOp: column-major calls become the row-major products that PyTorch meant") {
  CheckReads(
      "Validator,PT_VERSION,2.11.0\n"
      // Linear(768, 2304) on 50 rows, tuned and as an older PyTorch records it.
      "GemmAndBiasTunableOp_Half_TN,tn_2304_50_768_ld_768_768_2304,Gemm_Hipblaslt_1139,0.17\n"
      "GemmAndBiasTunableOp_Half_TN,tn_2304_50_768\n"
      "GemmTunableOp_tf32_NT,nt_5_6_7_ld_5_9_8,Default,1\n"
      "GemmTunableOp_BFloat16_NN,nn_512_1_768_ld_512_38400_512,Default,1\n"
      "GemmStridedBatchedTunableOp_float_TN,tn_40_50_64_B_12_ld_768_64_40,Default,1\n"
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_32_16_64_ld_64_64_32_rw_0_bias_"
      "Half\n",
      {{2, "matmul --dt=f16 --bia-dt=f16 --stag=ab --wtag=ba --dtag=ab 50x768:768x2304"},
       {1, "matmul --attr-fpmath=tf32 --wtag=ab --strides=1x9::8x1 6x7:7x5"},
       {1, "matmul --dt=bf16 --stag=ab --wtag=ab --dtag=ab 1x768:768x512"},
       {1, "matmul --stag=abc --dtag=abc --strides=:30720x1x768: 12x50x64:12x64x40"},
       {1,
        "matmul --dt=f8_e5m2:f8_e4m3:f16 --bia-dt=f16 --stag=ab --wtag=ba --dtag=ab "
        "--attr-scales=src:common+wei:common 16x64:64x32"}});
}

TEST_CASE("TunableOp: what cannot be read is named") {
  CheckOnlySkips("Validator,PT_VERSION,2.11.0\n", "(TunableOp) holds no problems");
  CheckOnlySkips("GemmTunableOp_c10::complex<float>_NN,nn_1_2_3", "type 'c10::complex<float>'");
  CheckOnlySkips("GemmTunableOp_Float8_e4m3fnuz_NN,nn_1_2_3", "type 'float8_e4m3fnuz'");
  CheckOnlySkips("GemmTunableOp_float_NN,nn_1_2_3_ld_4", "'nn_1_2_3_ld_4' is not of the form");
  CheckOnlySkips("GemmTunableOp_float_NN,nn_8_8_8_ld_4_8_8", "overlap");
  CheckOnlySkips("ScaledGemmTunableOp_Float8_e5m2_Float8_e5m2_Half_TN,tn_8_8_8_rw_1_bias_None",
                 "--attr-scales");
}

}  // namespace
}  // namespace planreg::testing
