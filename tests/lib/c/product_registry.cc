#include "tests/lib/c/product_registry.h"

#include <cstdio>

#include "lib/base/error.h"
#include "planreg/writer.h"

namespace planreg {
namespace {

constexpr char kProductSource[] = R"(
#if THREADS == 3
#error three is too many
#endif
kernel void add_product(global const float* src, global const float* wei, global const float* bia,
                        global float* sums, int n, uint k) {
  const int col = get_global_id(0), row = get_global_id(1);
  if (bia) sums[row * n + col] += bia[col];
  for (uint i = 0; i < k; ++i) sums[row * n + col] += src[row * k + i] * wei[i * n + col];
}
// This file ends in a comment, with no line end.)";

constexpr char kFinishSource[] = R"(kernel void finish(global const float* sums, global float* dst,
                   long count, float scale) {
  if (get_global_id(0) < count) dst[get_global_id(0)] = scale * sums[get_global_id(0)];
})";

constexpr char kCopySource[] = R"(
kernel void copy(global const float* src, global float* dst, int src_row, int src_col, int dst_row,
                 int dst_col) {
  const int col = get_global_id(0), row = get_global_id(1);
  dst[row * dst_row + col * dst_col] = src[row * src_row + col * src_col];
})";

using Kind = PlanArgument::Kind;

SettingSpec Number(Kind kind, const char* expression) {
  return {.expression = expression, .kind = kind};
}

FamilySpec ProductFamily() {
  const StepSpec program = {.sources = {"product.cl", "finish.cl"},
                            .defines = {{"THREADS", "threads"}},
                            .options = {{"-cl-mad-enable"}}};
  StepSpec add = program;
  add.kernel = "add_product";
  add.global = {"n", "m"};
  add.local = {"1", "1"};
  add.arguments = {
      {"src"}, {"wei"}, {"bia"}, {"sums"}, Number(Kind::kInt, "n"), Number(Kind::kUint, "k")};
  StepSpec finish = program;
  finish.kernel = "finish";
  finish.global = {"round_up(m * n, threads)"};
  finish.local = {"threads"};
  finish.arguments = {
      {"sums"}, {"dst"}, Number(Kind::kLong, "m * n"), Number(Kind::kFloat, "src_scale_value")};
  return {.name = "product",
          .operation = "matmul",
          .parameters = {"threads"},
          .label = "t{threads}",
          .reqs = {"b == 1"},
          .wei_layout = "layout(wei, 'abx')",
          .scratch = {{"sums", "4 * m * n"}},
          .sources = {{"product.cl", kProductSource}, {"finish.cl", kFinishSource}},
          .steps = {{.zero = "sums"}, add, finish}};
}

FamilySpec CopyFamily() {
  StepSpec copy = {.kernel = "copy",
                   .sources = {"copy.cl"},
                   .global = {"d5", "d4"},
                   .local = {"1", "1"},
                   .arguments = {{"src"}, {"dst"}}};
  for (const char* stride : {"src_stride_d4", "src_stride_d5", "dst_stride_d4", "dst_stride_d5"}) {
    copy.arguments.push_back(Number(Kind::kInt, stride));
  }
  return {.name = "copy",
          .operation = "reorder",
          .reqs = {"d0 * d1 * d2 * d3 == 1", "!src_blocked && !dst_blocked"},
          .sources = {{"copy.cl", kCopySource}},
          .steps = {copy}};
}

Status WriteProducts(const char* path) {
  constexpr char kDevice[] = "Any device";
  Writer writer;
  PLANREG_TRY(writer.AddDevice({.name = kDevice, .compute_units = 2}));
  PLANREG_TRY(writer.AddFamily(ProductFamily()).status());
  PLANREG_TRY(writer.AddFamily(CopyFamily()).status());
  for (const int64_t size : {4, 8, 16, 32}) {
    PLANREG_ASSIGN(const Problem product, Problem::Matmul({size, size, size}, {}));
    for (const int64_t threads : {1, 2, 3}) {
      PLANREG_ASSIGN(const std::string kernel,
                     writer.AddDescriptor(kDevice, product, "product", {&threads, 1}));
      const double time_ns = static_cast<double>(threads) * (1000 + product.OperationCount());
      PLANREG_TRY(writer.AddTiming(kDevice, kernel, product, {time_ns}));
    }
    PLANREG_ASSIGN(
        const Problem copy,
        Problem::Parse(fmt::format("reorder --stag=abcdfe --dtag=abcdef 1x1x1x1x{0}x{0}", size)));
    PLANREG_ASSIGN(const std::string kernel, writer.AddDescriptor(kDevice, copy, "copy", {}));
    PLANREG_TRY(writer.AddTiming(kDevice, kernel, copy, {1000 + copy.ByteCount()}));
  }
  writer.Fit({.with_residual = false});
  return writer.Publish(path);
}

}  // namespace
}  // namespace planreg

bool WriteProductRegistry(const char* path) {
  const planreg::Status status = planreg::WriteProducts(path);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.ok();
}
