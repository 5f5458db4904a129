#include <fmt/core.h>

#include "lib/problem/words.h"
#include "tests/importer/readers/onnx_text.h"
#include "tests/importer/readers/workload_checks.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

// One event, as ONNX Runtime writes it. The shapes are JSON lists, with spaces between them.
std::string CallEvent(std::string_view name, std::string_view operation, std::string_view inputs,
                      std::string_view outputs, int thread = 1) {
  const auto list = [](std::string_view shapes) {
    std::string text;
    for (const std::string_view shape : internal::SplitWords(shapes)) {
      text += fmt::format(R"({}{{"float":{}}})", text.empty() ? "" : ",", shape);
    }
    return text;
  };
  return fmt::format(R"({{"cat":"Node","tid":{},"name":"{}_kernel_time","args":{{"op_name":"{}",)"
                     R"("input_type_shape":[{}],"output_type_shape":[{}]}}}},)",
                     thread, name, operation, list(inputs), list(outputs));
}

std::string EndOfRun(int thread = 1) {
  return fmt::format(R"({{"cat":"Session","tid":{},"name":"model_run","args":{{}}}},)", thread);
}

struct ProfiledModel {
  TempFolder folder;

  std::string Profile(const std::string& events, std::string_view name = "p.json") const {
    return folder.Write(name, "[\n" + events + "{}]\n");
  }
  Result<importer::Workload> Read(const std::string& text, const std::string& events,
                                  importer::WorkloadOptions options = {}) const {
    options.profiles = {Profile(events)};
    return ReadContents(OnnxModelBytes(text), options);
  }
};

constexpr const char* kOpenProduct = R"(
  g (float[n, 4] x, float[4, 3] w_a) => (float y) {
    unused = Constant<value_int = 1>()
    kept = vendor.Filter(x)
    y = MatMul(kept, w_a)
  })";

std::string FilteredRun(int given, int kept, int thread = 1) {
  const std::string shape = fmt::format("[{},4]", kept);
  return CallEvent("Filter_0", "Filter", fmt::format("[{},4]", given), shape, thread) +
         CallEvent("MatMul_1", "MatMul", shape, fmt::format("[{},3]", kept), thread);
}

TEST_CASE("onnx: a declared shape comes before inference, with a warning") {
  const importer::Workload workload = ReadCase("onnx/pool_ceil.onnx");
  CheckProblems(workload, {{1, "conv --dir=FWD_I mb1ic4ih3oc8kh1"}});
  CheckReportHas(
      workload,
      "'t' disagree: the model declares 1x4x3x3, which is taken, but inference gives 1x4x4x4");
  CheckOnlySkips(OnnxModelBytes(R"(
    g (float[1, 4, 5] x, float[4, 4, 1] w_a) => (float y) {
      t = MaxPool<ceil_mode = 1, kernel_shape = [2], pads = [1, 1], strides = [2]>(x)
      y = Conv(t, w_a)
    })"),
                 "a last window that starts in the padding");
}

TEST_CASE("onnx: a batch that was left in the declarations does not override --mb") {
  const importer::Workload workload = Value(ReadContents(OnnxModelBytes(R"(
    g (float[n, 4] x, float[4, 3] w_a) => (float y) <float[1, 4] t> { t = Relu(x) y = MatMul(t, w_a) })"),
                                                         {{.batches = "8"}}));
  CheckProblems(workload, {{1, "matmul 8x4:4x3"}});
  CheckReportHas(workload, "the model declares 1x4, for another batch");
}

TEST_CASE("onnx: --dim sets a dimension that only inner tensors name") {
  CheckProblems(ReadCase("onnx/data_dependent.onnx", {.dimensions = {{"frames", {7, 9}}}}),
                {{1, "conv --dir=FWD_I mb1ic4oc4iw7kw1"}, {1, "conv --dir=FWD_I mb1ic4oc4iw9kw1"}});
}

TEST_CASE_METHOD(ProfiledModel,
                 "onnx: a node that stops inference gets its cause, and a profile gets past it") {
  const struct {
    std::string name, cause, event, problem;
  } cases[] = {{"einsum", "gives no sizes for this operation",
                CallEvent("Einsum_0", "Einsum", "[1,4,5,5] [4,4]", "[1,4,5,5]"),
                "conv --dir=FWD_I mb1ic4ih5oc8kh1"},
               {"resize_axes", "does not know its attribute 'axes'",
                CallEvent("Resize_0", "Resize", "[1,4,5,5] [2]", "[1,4,10,10]"),
                "conv --dir=FWD_I mb1ic4ih10oc8kh1"},
               {"ort_layernorm_opset11", "the model's opset, 11, has no such operation",
                CallEvent("ln", "LayerNormalization", "[128,16] [16] [16]", "[128,16]"),
                "matmul 128x16:16x16"},
               {"data_dependent",
                "known only when the model runs; give --profile with an ONNX Runtime profile of "
                "the model, or --dim 'frames=SIZES'",
                CallEvent("cut", "Slice", "[1,4,1000] [1] [1] [1]", "[1,4,77]"),
                "conv --dir=FWD_I mb1ic4oc4iw77kw1"}};
  for (const auto& [name, cause, event, problem] : cases) {
    const std::string model = "onnx/" + name + ".onnx";
    const Status lost = importer::ReadWorkloadFile(CasePath(model), {}).status();
    CheckError(lost, StatusCode::kInvalidArgument, cause);
    CheckError(lost, StatusCode::kInvalidArgument, "give --profile");
    CheckProblems(ReadCase(model, {.profiles = {Profile(event + EndOfRun())}}), {{1, problem}});
  }
}

TEST_CASE_METHOD(ProfiledModel,
                 "onnx: a profile gives the sizes and counts of all its whole runs") {
  const std::string end = EndOfRun();
  const importer::Workload workload =
      Value(Read(kOpenProduct, FilteredRun(9, 5) + end + FilteredRun(9, 2, 7) + FilteredRun(9, 5) +
                                   end + EndOfRun(7) + FilteredRun(9, 8)));
  CheckProblems(workload, {{2, "matmul 5x4:4x3"}, {1, "matmul 2x4:4x3"}});
  CheckReportHas(workload, "those of the 3 runs in ");
  CheckReportHas(Value(Read(kOpenProduct, FilteredRun(9, 5), {.dimensions = {{"n", {4}}}})),
                 "the profile has 9x4, which is taken, but --dim gives 4");
}

TEST_CASE_METHOD(ProfiledModel, "onnx: a profile comes before a declared shape") {
  const importer::Workload workload = Value(Read(R"(
    g (float[n, 4] x, float[4, 3] w_a) => (float y) <float[2, 4] kept> { kept = vendor.Filter(x) y = MatMul(kept, w_a) })",
                                                 FilteredRun(9, 5)));
  CheckProblems(workload, {{1, "matmul 5x4:4x3"}});
  CheckReportHas(workload, "the profile has 5x4, which is taken, but the model declares 2x4");
}

TEST_CASE_METHOD(ProfiledModel,
                 "onnx: the profile of an optimised graph gives the model's own layers") {
  // The first convolution was fused and padded, and the ReLU ran before the transposition.
  CheckProblems(Value(Read(R"(
    g (float[n, 3, w] x, float[5, 3, 3] w_a, float[5, 2] w_b) => (float y) {
      a = Conv(x, w_a)
      b = Relu(a)
      c = Transpose<perm = [0, 2, 1]>(b)
      d = Relu(c)
      y = MatMul(d, w_b)
    })",
                           CallEvent("b_nchwc", "Conv", "[2,3,9] [16,3,3]", "[2,16,7]") +
                               CallEvent("Relu_3", "Relu", "[2,5,7]", "[2,5,7]") +
                               CallEvent("MatMul_4/Fusion/", "FusedMatMul", "[2,5,7]", "[2,7,2]"))),
                {{1, "conv --dir=FWD_I mb2ic3oc5iw9kw3"}, {1, "matmul 2x7x5:1x5x2"}});
}

TEST_CASE_METHOD(ProfiledModel, "onnx: a profile shows how often a loop ran, and which branch") {
  const auto step = [](int rows) {
    return CallEvent("MatMul_0", "MatMul", fmt::format("[{},4]", rows),
                     fmt::format("[{},4]", rows));
  };
  CheckProblems(
      Value(Read(R"(
    g (float[1, 4] x, float[4, 4] w_a, float[4, 2] w_b, int64 trips, bool flag) => (float y) {
      last = Loop<body = b (int64 i, bool on, float[?, 4] rows) => (bool on, float[?, 4] next) { next = MatMul(rows, w_a) }>(trips, flag, x)
      y = If<then_branch = t () => (float p) { p = MatMul(last, w_a) },
             else_branch = e () => (float q) { q = Gemm(last, w_b) }>(flag)
    })",
                 step(1) + step(2) + step(2) + CallEvent("Loop_0", "Loop", "[] [] [1,4]", "[2,4]") +
                     CallEvent("Gemm_0", "Gemm", "[2,4]", "[2,2]") +
                     CallEvent("If_1", "If", "[]", "[2,2]"))),
      {{1, "matmul 1x4:4x4"}, {2, "matmul 2x4:4x4"}, {1, "matmul 2x4:4x2"}});
}

TEST_CASE_METHOD(ProfiledModel,
                 "onnx: branches whose nodes have the same names are told apart by their shapes") {
  const auto run = [](const char* output) {
    return CallEvent("MatMul_0", "MatMul", "[1,4]", output) +
           CallEvent("If_0", "If", "[]", output) + EndOfRun();
  };
  const importer::Workload workload = Value(Read(R"(
    g (float[1, 4] x, float[4, 4] w_a, float[4, 2] w_b, bool flag) => (float y) {
      y = If<then_branch = t () => (float p) { p = MatMul(x, w_a) },
             else_branch = e () => (float q) { q = MatMul(x, w_b) }>(flag)
    })",
                                                 run("[1,4]") + run("[1,2]") + run("[1,2]")));
  CheckProblems(workload, {{1, "matmul 1x4:4x4"}, {2, "matmul 1x4:4x2"}});
  CHECK(workload.report.size() == 2);
}

TEST_CASE_METHOD(ProfiledModel, "onnx: a profile that is of no use is named") {
  const auto check = [&](const std::string& events, std::string_view cause) {
    CheckError(Read(kOpenProduct, events).status(), StatusCode::kInvalidArgument, cause);
  };
  check(CallEvent("other", "Conv", "[1]", "[1]"), "the profile has none of this model's nodes");
  check(EndOfRun(), "p.json: no node in it has shapes");
  check(CallEvent("Filter_0", "Filter", "\"many\"", "[1]"), "p.json: this is not a whole profile");
  check("{\"name\":", "p.json: this is not a whole profile");
  CheckReportHas(
      Value(Read(kOpenProduct, FilteredRun(9, 5) + CallEvent("other", "Conv", "[1]", "[1]"))),
      "may be of another model");
}

TEST_CASE_METHOD(ProfiledModel, "onnx: each model takes its own --profile", "[regtool]") {
  const std::string model = folder.Write("m.onnx", OnnxModelBytes(kOpenProduct));
  const std::string first = Profile(FilteredRun(9, 5), "1"),
                    second = Profile(FilteredRun(9, 6), "2");
  const std::string list = folder.Write("list", "ip ic1oc1");
  const std::string both =
      RegtoolOutput({"problem", "--workload", model, "--workload", list, "--workload", model,
                     "--profile", first, "--profile", second});
  CHECK_THAT(both, ContainsSubstring("5x4:4x3") && ContainsSubstring("6x4:4x3"));
  CHECK_THAT(Regtool({"problem", "--workload", list, "--profile", first}).err,
             ContainsSubstring("no ONNX model is left"));
}

}  // namespace
}  // namespace planreg::testing
