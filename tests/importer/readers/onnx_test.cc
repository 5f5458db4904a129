#include <fmt/core.h>

#include <random>

#include "tests/importer/readers/onnx_text.h"
#include "tests/importer/readers/workload_checks.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

importer::Workload ReadModel(const std::string& text, const importer::WorkloadOptions& options = {},
                             int opset = 17) {
  return Value(ReadContents(OnnxModelBytes(text, opset), options));
}

constexpr const char* kSmallClassifier = R"(
  g (float[batch, 3, size, size] image, float[8, 3, 3, 3] w_stem, float[8] w_bias,
     float[8, 1, 3, 3] w_depthwise, float[10, 8] w_head, float[10] w_offset) => (float[batch, 10] y) {
    stem = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, w_stem, w_bias)
    a = Relu(stem)
    b = Conv<group = 8, pads = [1, 1, 1, 1]>(a, w_depthwise)
    c = Conv<group = 8, auto_pad = "SAME_UPPER">(b, w_depthwise)
    d = Relu(c)
    e = GlobalAveragePool(d)
    f = Flatten(e)
    y = Gemm<transB = 1>(f, w_head, w_offset)
  })";

// Splits heads with sizes that are computed, as PyTorch's exports do.
constexpr const char* kSmallAttention = R"(
  g (float[batch, length, 32] x, float[32, 32] w_query) => (float[batch, 4, length, 8] y) {
    zero = Constant<value_ints = [0]>()
    two = Constant<value_ints = [2]>()
    heads = Constant<value_ints = [4]>()
    last = Constant<value_int = -1>()
    query = MatMul(x, w_query)
    shape = Shape(query)
    leading = Slice(shape, zero, two)
    width = Gather(shape, last)
    widths = Unsqueeze(width, zero)
    per_head = Div(widths, heads)
    split_shape = Concat<axis = 0>(leading, heads, per_head)
    split = Reshape(query, split_shape)
    rows = Transpose<perm = [0, 2, 1, 3]>(split)
    columns = Transpose<perm = [0, 2, 3, 1]>(split)
    scores = MatMul(rows, columns)
    weights = Softmax(scores)
    y = MatMul(weights, rows)
  })";

TEST_CASE("onnx: layers are counted, without their weights") {
  const importer::Workload workload =
      ReadModel(kSmallClassifier, {{.batches = "2"}, {{"size", {32}}}});
  CheckProblems(workload, {{1, "conv --dir=FWD_I --bia-dt=f32 mb2ic3ih32oc8oh16kh3sh2ph1"},
                           {2, "conv --dir=FWD_I g8mb2ic8ih16oc8kh3ph1"},
                           {1, "matmul --bia-dt=f32 --wtag=ba 2x8:8x10"}});
  CHECK(workload.entries[0].name == "stem");
  CheckReportHas(workload, "skipped other operations: 2 Relu, 1 GlobalAveragePool, 1 Flatten");
}

TEST_CASE("onnx: every combination of the symbolic sizes is read") {
  CheckProblems(ReadModel(kSmallAttention, {{}, {{"batch", {3}}, {"length", {5, 7}}}}),
                {{1, "matmul 3x5x32:1x32x32"},
                 {1, "matmul 3x4x5x8:3x4x8x5"},
                 {1, "matmul 3x4x5x5:3x4x5x8"},
                 {1, "matmul 3x7x32:1x32x32"},
                 {1, "matmul 3x4x7x8:3x4x8x7"},
                 {1, "matmul 3x4x7x7:3x4x7x8"}});
  CheckProblems(ReadModel("g (float[?, n] x, float[n, n] z) => (float y) { y = MatMul(x, z) }",
                          {{.batches = "9"}, {{"n", {4}}, {"z:1", {2, 3}}}}),
                {{1, "matmul 9x4:4x2"}, {1, "matmul 9x4:4x3"}});
}

TEST_CASE("onnx: regtool names dimensions that are missing or unknown", "[regtool]") {
  const TempFolder folder;
  const std::string path = folder.Write("model.onnx", OnnxModelBytes(kSmallAttention));
  const auto fails_with = [&](std::vector<std::string> arguments, std::string_view message) {
    arguments.insert(arguments.begin(), {"problem", "--workload", path});
    const Finished run = Regtool(arguments);
    INFO(run.err);
    CHECK(run.status == 2);
    CHECK(run.err.find(message) != std::string::npos);
  };
  fails_with({}, "add --dim 'batch=SIZES' --dim 'length=SIZES'");
  fails_with({"--mb=1", "--dim", "length=4", "--dim", "lenght=8"}, "dimension 'lenght'");
  fails_with({"--dim", "length"}, "expected a name and its sizes");
  fails_with({"--dim", "length=4,-1"}, "'-1' is not a whole number");
  fails_with({"--dim", "length=4", "--dim", "length=8"}, "given twice");
  fails_with({"--dir=sideways"}, "--dir=sideways");
  const Finished run =
      Regtool({"problem", "--workload", path, "--mb=1,2", "--dim", "length = 4, 6"});
  CHECK(run.status == 0);
  CHECK(run.err.find("model.onnx (ONNX) holds 12 problems, 12 different") != std::string::npos);
}

TEST_CASE("onnx: --dir, --dt and --mb say how a model is run") {
  const importer::Workload workload =
      ReadModel(R"(
    g (float[1, 2, 9] x, float[4, 2, 3] w_a, float[4] w_b, float16[2, 2] h) => (float y) {
      y = Conv(x, w_a, w_b)
      z = MatMul(h, h)
    })",
                {{.directions = "FWD_D,bwd_d", .types = "bf16", .batches = "8"}});
  CheckProblems(workload, {{1, "conv --dir=FWD_D --dt=bf16 --bia-dt=bf16 mb8ic2iw9oc4kw3"},
                           {1, "conv --dir=BWD_D --dt=bf16 mb8ic2iw9oc4kw3"},
                           {1, "matmul --dt=f16 2x2:2x2"}});
  CheckReportHas(workload, "batch is fixed");
}

TEST_CASE("onnx: padding, dilation and transposed convolutions") {
  CheckProblems(ReadModel(R"(
    g (float[1, 4, 8] x, float[4, 4, 3] w_a, float[4, 3, 3] w_t) => (float a) {
      a = Conv<strides = [2], auto_pad = "SAME_UPPER">(x, w_a)
      b = Conv<strides = [2], auto_pad = "SAME_LOWER">(x, w_a)
      c = Conv<dilations = [2], pads = [3, 0]>(x, w_a)
      d = Conv<auto_pad = "VALID">(x, w_a)
      e = ConvTranspose<strides = [2], pads = [1, 1], output_padding = [1], group = 2>(x, w_t)
      f = ConvTranspose<strides = [2], output_shape = [16]>(x, w_t)
      h = ConvTranspose<strides = [2], auto_pad = "SAME_UPPER">(x, w_t)
    })"),
                {{1, "conv --dir=FWD_I mb1ic4oc4iw8ow4kw3sw2pw0"},
                 {1, "conv --dir=FWD_I mb1ic4oc4iw8ow4kw3sw2pw1"},
                 {1, "conv --dir=FWD_I mb1ic4oc4iw8ow7kw3dw1pw3"},
                 {1, "conv --dir=FWD_I mb1ic4oc4iw8ow6kw3pw0"},
                 {1, "deconv --dir=FWD_I g2mb1ic4oc6iw8ow16kw3sw2pw1"},
                 {1, "deconv --dir=FWD_I mb1ic4oc3iw8ow16kw3sw2pw1"},
                 {1, "deconv --dir=FWD_I mb1ic4oc3iw8ow16kw3sw2pw0"}});
}

TEST_CASE("onnx: Gemm's operands and MatMul's vectors") {
  CheckProblems(
      ReadModel(R"(
    g (float[4, 3] x, float[4, 5] w_a, float[3, 1] w_rows, float[4] v, float[2, 4, 5] s) => (float a) {
      a = Gemm<transA = 1, alpha = 0.5>(x, w_a, w_rows)
      b = Gemm<transA = 1, beta = 0.0>(x, w_a, w_rows)
      c = MatMul(v, s)
      d = MatMul(v, v)
    })"),
      {{1, "matmul --stag=ba --bia-dt=f32 --bia_mask=1 --attr-scales=wei:common:0.5 3x4:4x5"},
       {1, "matmul --stag=ba 3x4:4x5"},
       {1, "matmul 1x1x4:2x4x5"},
       {1, "matmul 1x4:4x1"}});
}

TEST_CASE("onnx: batch norms") {
  const std::string model = R"(
    g (float[2, 4, 5, 6] x, float[4] w_c) => (float y) {
      y = BatchNormalization<epsilon = 0.001>(x, w_c, w_c, w_c, w_c)
    })";
  CheckProblems(ReadModel(model), {{1, "bnorm --dir=FWD_I --flags=GCH mb2ic4ih5iw6eps0.001"}});
  CheckProblems(ReadModel(model, {{.directions = "FWD_B,BWD_D,BWD_WB"}}),
                {{1, "bnorm --dir=FWD_D --flags=CH mb2ic4ih5iw6eps0.001"},
                 {1, "bnorm --dir=BWD_DW --flags=CH mb2ic4ih5iw6eps0.001"}});
}

TEST_CASE("onnx: sizes that the model computes are followed") {
  // Padding and a mask's expansion as PyTorch exports them, then a scaled size.
  CheckProblems(ReadModel(R"(
    g (float[3, 5] x) => (float y) {
      given = Constant<value_ints = [1, 2]>()
      two = Constant<value_ints = [2]>()
      back = Constant<value_ints = [-1]>()
      first = Constant<value_ints = [0]>()
      far = Constant<value_ints = [-9223372036854775807]>()
      pair_shape = Constant<value_ints = [-1, 2]>()
      zeros = ConstantOfShape<value = int64[1] {0}>(two)
      all = Concat<axis = 0>(given, zeros)
      pairs = Reshape(all, pair_shape)
      reversed = Slice(pairs, back, far, first, back)
      sides = Transpose(reversed)
      pads = Reshape(sides, back)
      padded = Pad(x, pads)
      wish = Constant<value_ints = [2, -1, -1]>()
      one = Neg(back)
      is_open = Equal(wish, back)
      target = Where(is_open, one, wish)
      expanded = Expand(padded, target)
      width = Shape<start = -1>(expanded)
      real = Cast<to = 1>(width)
      factor = Constant<value_float = 0.7>()
      scaled = Mul(real, factor)
      columns = Cast<to = 7>(scaled)
      shape = Concat<axis = 0>(width, columns)
      other = ConstantOfShape(shape)
      y = MatMul(expanded, other)
    })"),
                {{1, "matmul 2x3x8:1x8x5"}});
}

TEST_CASE("onnx: opsets that are newer than the library") {
  CheckProblems(ReadModel(R"(
    g (float[2, 3, 10] x, float[2, 6] w_a) => (float y) {
      axes = Constant<value_ints = [1]>()
      a = Gelu<approximate = "tanh">(x)
      b = ReduceMean<keepdims = 0, noop_with_empty_axes = 0>(a, axes)
      c, d, e = Split<axis = -1, num_outputs = 3>(b)
      f = Cast<to = 1, saturate = 1>(e)
      y = MatMul(f, w_a)
    })",
                          {}, 21),
                {{1, "matmul 2x2:2x6"}});
}

TEST_CASE("onnx: an unknown operation hides what follows, unless its shape is declared") {
  const importer::Workload workload = ReadModel(R"(
    g (float[n, 4] x, float[4, 4] w_a) => (float y) <float[n, 4] declared> {
      declared = vendor.Fused(x)
      y = MatMul(declared, w_a)
      hidden = vendor.Fused(x)
      later = Relu(hidden)
      z = MatMul(later, w_a)
    })",
                                                {{.batches = "3"}});
  CheckProblems(workload, {{1, "matmul 3x4:4x4"}});
  CheckReportHas(workload, "skipped 1 MatMul, first at ");
  CheckReportHas(workload, "node 'z': the output of vendor.Fused 'hidden' has no known shape");
}

TEST_CASE("onnx: functions are expanded, and branches taken where sizes decide") {
  const importer::Workload workload = ReadModel(R"(
    g (float[n, 4] x, float[4, 4] w_a, bool flag) => (float y) {
      a = local.Dense<turn = 1>(x, w_a)
      b = local.Dense<turn = 1>(a, w_a)
      size = Size(b)
      limit = Constant<value_int = 10>()
      is_small = Less(size, limit)
      y = If<then_branch = t () => (float p) { p = MatMul(b, w_a) },
             else_branch = e () => (float q) { q = Relu(b) }>(is_small)
      z = If<then_branch = t () => (float p) { p = MatMul(b, w_a) },
             else_branch = e () => (float q) { q = Relu(b) }>(flag)
    }
    <domain: "local", opset_import: ["" : 17]>
    Dense<turn>(src, wei, bias) => (dst) { dst = Gemm<transB: int = @turn>(src, wei, bias) })",
                                                {{.batches = "2,3"}});
  CheckProblems(
      workload,
      {{2, "matmul --wtag=ba 2x4:4x4"}, {1, "matmul 2x4:4x4"}, {2, "matmul --wtag=ba 3x4:4x4"}});
  CheckReportHas(workload, "skipped 2 MatMul");
  CheckReportHas(workload, "inside 'If'");
}

TEST_CASE("onnx: what is newer than the library is read by the specification") {
  const std::pair<const char*, const char*> cases[] = {
      {"function_default_attribute", "conv --dir=FWD_I mb1ic4ih8oc8oh4kh1sh2ph0"},
      {"function_overload", "conv --dir=FWD_I mb1ic4ih8oc8kh1"},
      {"dequantize_f16", "matmul --dt=f16 5x8:8x3"},
      {"conv_transpose_same", "deconv --dir=FWD_I mb1ic4ih5oc2oh10kh3sh2ph1"},
      {"bnorm_five_outputs", "bnorm --dir=FWD_D --flags=CH mb1ic4ih5eps1e-5"}};
  for (const auto& [name, problem] : cases) {
    CheckProblems(ReadCase(fmt::format("onnx/{}.onnx", name)), {{1, problem}});
  }
  CheckProblems(ReadModel(R"(
    g (int8[2, 4] q, float16 s, float16[4, 3] w_a) => (float y) {
      a = DequantizeLinear(q, s)
      y = MatMul(a, w_a)
    })",
                          {}, 21),
                {{1, "matmul --dt=f16 2x4:4x3"}});
}

TEST_CASE("onnx: faulty models get a message") {
  const auto check = [](std::string_view nodes, std::string_view reason) {
    CheckOnlySkips(OnnxModelBytes(fmt::format("g (float[1, 4, 8] x, float[4, 4, 3] w_a, float[4, "
                                              "3, 3] w_b, float[4] v) => (float y) {{ {} }}",
                                              nodes)),
                   reason);
  };
  check("y = Conv<strides = [0]>(x, w_a)", "strides holds 0");
  check("y = Conv(x, v)", "the wrong rank");
  check("y = Gemm(v, v)", "the wrong rank");
  check("r = LSTM(v, v, v) y = MatMul(r, v)", "the wrong rank");
  check("r = GatherND<batch_dims = -9>(x, v) y = MatMul(r, v)", "the wrong rank");
  check("r, m = LayerNormalization<axis = -9>(x, v) y = MatMul(r, v)", "the wrong rank");
  check("y = Conv(x, w_b)", "weights do not fit");
  check("y = Conv(x, nothing)", "no earlier node makes the tensor 'nothing'");
  check("y = MatMul(x, v)", "ONNX says");
  check("s = Constant<value_ints = [5, 4]>() r = Reshape(x, s) y = MatMul(r, v)", "does not fit");
  CheckError(ReadContents(OnnxModelBytes(R"(
      g (float[1] x) => (float y) { y = local.Again(x) }
      <domain: "local", opset_import: ["" : 17]> Again(a) => (b) { b = local.Again(a) })"))
                 .status(),
             StatusCode::kLimitExceeded, "nest 64 deep");
  const TempFolder folder;
  CheckError(
      importer::ReadWorkloadFile(folder.Write("a.ONNX", "version https://git-lfs"), {}).status(),
      StatusCode::kInvalidArgument, "a.ONNX: this is not a whole ONNX model");
}

TEST_CASE("onnx: a damaged model is refused, or gives problems that parse") {
  std::mt19937 random(1);
  const TempFolder folder;
  const importer::WorkloadOptions options = {{.batches = "2"}, {{"size", {8}}, {"length", {3}}}};
  for (const char* text : {kSmallClassifier, kSmallAttention}) {
    const std::string whole = OnnxModelBytes(text);
    for (int i = 0; i < 500; ++i) {
      std::string bytes = whole;
      bytes[random() % bytes.size()] = static_cast<char>(random() % 12);
      const auto workload = importer::ReadWorkloadFile(folder.Write("m.onnx", bytes), options);
      if (!workload.ok()) {
        CHECK(workload.status().message().find("m.onnx") != std::string::npos);
        continue;
      }
      for (const auto& entry : workload->entries) CHECK(Problem::Parse(entry.text).ok());
    }
  }
}

}  // namespace
}  // namespace planreg::testing
