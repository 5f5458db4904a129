#include "tests/importer/readers/onnx_text.h"
#include "tests/importer/readers/workload_checks.h"

namespace planreg::testing {
namespace {

importer::Workload ReadForms(const std::string& text) {
  return Value(ReadContents(OnnxModelBytes(text), {.keeps_unsupported = true}));
}

TEST_CASE("onnx: integer and quantised products") {
  CheckProblems(ReadCase("onnx/matmul_integer.onnx"), {{1, "matmul --dt=u8:s8:s32 128x16:16x16"}});
  CheckProblems(ReadForms(R"(
    g (float[2, 5, 4] x, int8[4, 3] w_a, float[3] w_s, float[3] w_b, int32[3] w_c, uint8[6, 4] m) => (float y) {
      zeros = Constant<value = int8[3] {0, 0, 0}>()
      q, scale, zero = DynamicQuantizeLinear(x)
      a = MatMulInteger(q, w_a, zero, zeros)
      b = QLinearMatMul(q, scale, zero, w_a, w_s, zeros, scale, zero)
      c = com.microsoft.MatMulIntegerToFloat(q, w_a, scale, w_s, zero, zeros, w_b)
      d = com.microsoft.DynamicQuantizeMatMul(x, w_a, w_s, zeros, w_b)
      e = com.microsoft.QGemm(m, scale, zero, w_a, scale, zeros, w_c)
      y = MatMul(d, w_s)
    })"),
                {{1, "matmul --dt=u8:s8:s32 --attr-zero-points=src:common 2x5x4:1x4x3"},
                 {1,
                  "matmul --dt=u8:s8:u8 --attr-scales=src:common+wei:per_oc+dst:common "
                  "--attr-zero-points=src:common+dst:common 2x5x4:1x4x3"},
                 {2,
                  "matmul --dt=u8:s8:f32 --bia-dt=f32 --bia_mask=4 "
                  "--attr-scales=src:common+wei:per_oc --attr-zero-points=src:common 2x5x4:1x4x3"},
                 {1,
                  "matmul --dt=u8:s8:f32 --bia-dt=s32 --attr-scales=src:common+wei:common "
                  "--attr-zero-points=src:common 6x4:4x3"},
                 {1, "matmul 2x5x3:1x3x1"}});
}

TEST_CASE("onnx: integer and quantised convolutions") {
  const importer::Workload workload = ReadForms(R"(
    g (uint8[1, 4, 9] x, uint8[1, 9, 4] last, int8[6, 4, 3] w_a, int32[6] w_b, float s, uint8 z, int8 skew) => (float y) {
      none = Constant<value = int8 {0}>()
      a = ConvInteger<strides = [2]>(x, w_a)
      b = com.microsoft.QLinearConv<channels_last = 1>(last, s, z, w_a, s, none, s, z, w_b)
      y = ConvInteger(x, w_a, z, skew)
    })");
  REQUIRE(workload.entries.size() == 3);
  CheckProblems({{workload.entries[0], workload.entries[1]}},
                {{1, "conv --dir=FWD_I --dt=u8:s8:s32 mb1ic4oc6iw9kw3sw2"},
                 {1,
                  "conv --dir=FWD_I --dt=u8:s8:u8 --bia-dt=s32 --stag=axb --dtag=axb "
                  "--attr-scales=src:common+wei:common+dst:common "
                  "--attr-zero-points=src:common+dst:common mb1ic4oc6iw9kw3"}});
  CheckError(workload.entries[2].unsupported, StatusCode::kUnsupported, "wei:common");
}

TEST_CASE("onnx: dequantised operands make the 8-bit layer that engines run") {
  const importer::Workload workload = ReadCase("onnx/qdq.onnx");
  CheckProblems(
      workload,
      {{1, "matmul --dt=u8:s8:u8 --attr-scales=src:common+wei:common+dst:common 128x16:16x16"}});
  CheckReportHas(workload, "read as the 8-bit ones");
  CheckProblems(ReadForms(R"(
    g (int8[2, 4] q, int8[3, 4] w_a, float s, float[3] w_s, float[2, 4] x) => (float y) {
      a = DequantizeLinear(q, s)
      stored = DequantizeLinear<axis = 0>(w_a, w_s)
      b = Transpose(stored)
      y = MatMul(a, b)
      z = MatMul(x, b)
    })"),
                {{1, "matmul --dt=s8:s8:f32 --attr-scales=src:common+wei:per_oc 2x4:4x3"},
                 {1, "matmul 2x4:4x3"}});
}

TEST_CASE("onnx: fused convolutions and products") {
  CheckProblems(ReadCase("onnx/fused_conv.onnx"),
                {{1, "conv --dir=FWD_I --attr-post-ops=relu mb1ic4ih5oc4kh1"},
                 {1, "conv --dir=FWD_I mb1ic4ih5oc8kh1"}});
  CheckProblems(ReadForms(R"(
    g (float[1, 4, 9] x, float[4, 4, 1] w_a, float[4] w_b, float[1, 7, 5, 2] last, float[4, 3, 3, 2] w_last,
       float[5, 2, 4] t, float[3, 4] w_m, float[4, 4] w_g) => (float y) {
      a = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 6.0]>(x, w_a, w_b, x)
      b = com.microsoft.NhwcConv(last, w_last)
      c = com.microsoft.GemmFastGelu(b, w_g, w_b)
      d = com.microsoft.FusedMatMul<transBatchA = 1, transB = 1, alpha = 0.5>(t, w_m)
      y = com.microsoft.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.25>(w_m, w_g)
    })"),
                {{1, "conv --dir=FWD_I --bia-dt=f32 --attr-post-ops=sum+clip:0:6 mb1ic4oc4iw9kw1"},
                 {1, "conv --dir=FWD_I --stag=axb --dtag=axb mb1ic2oc4ih7iw5kh3kw3"},
                 {1, "matmul --bia-dt=f32 --bia_mask=8 --attr-post-ops=gelu_tanh 1x5x3x4:1x1x4x4"},
                 {1, "matmul --stag=bac --wtag=acb --attr-scales=wei:common:0.5 2x5x4:1x4x3"},
                 {1, "matmul --attr-post-ops=relu:0.25 3x4:4x4"}});
}

TEST_CASE("onnx: heavy operations that are skipped stand apart from light ones") {
  const importer::Workload workload = ReadForms(R"(
    g (float[4, 4] x) => (float y) {
      a = com.microsoft.MultiHeadAttention(x)
      b = com.microsoft.MatMulNBits(x)
      c = GRU(x, x, x)
      d = Einsum<equation = "ab->ba">(x)
      e = com.microsoft.GemmaRotaryEmbedding(x)
      f = Cast<to = 1>(x)
      y = MatMul(f, x)
    })");
  for (const char* name :
       {"com.microsoft.MultiHeadAttention", "com.microsoft.MatMulNBits", "GRU", "Einsum"}) {
    CheckReportHas(workload, std::string("skipped 1 ") + name + ", first at ");
  }
  CheckReportHas(workload,
                 "skipped other operations: 1 com.microsoft.GemmaRotaryEmbedding, 1 Cast\n");
}

}  // namespace
}  // namespace planreg::testing
