#include "tests/importer/fit/own_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lib/base/random.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

struct OwnSizes {
  int64_t rows, columns, depth;
};

OwnSizes OwnSizesOf(int shape) {
  internal::Random random(shape);
  return {random.LogUniform(1, 4096), random.LogUniform(256, 16384), random.LogUniform(256, 8192)};
}

struct OwnBlocks {
  int64_t rows, columns;
  bool prefetches;
};

OwnBlocks OwnBlocksOf(std::string_view kernel) {
  const int number = std::stoi(std::string(kernel.substr(1)));
  return {int64_t{16} << number % 3 * 3 / 2, int64_t{32} << number / 3 % 3, number >= 9};
}

int64_t OwnPrograms(const OwnSizes& sizes, const OwnBlocks& blocks) {
  return (sizes.rows + blocks.rows - 1) / blocks.rows *
         ((sizes.columns + blocks.columns - 1) / blocks.columns);
}

}  // namespace

std::string OwnKernels::Name(int kernel) { return fmt::format("k{:02}", kernel); }

// Larger blocks are more efficient, and waste more. Prefetching pays only in long loops.
double OwnKernels::TimeNs(std::string_view kernel, int shape) {
  const OwnSizes sizes = OwnSizesOf(shape);
  const OwnBlocks blocks = OwnBlocksOf(kernel);
  const auto area = static_cast<double>(blocks.rows * blocks.columns);
  const double step_ns = (area / 4096 + static_cast<double>(blocks.rows + blocks.columns) / 64) *
                         (blocks.prefetches ? 0.9 : 1);
  const double waves = std::ceil(static_cast<double>(OwnPrograms(sizes, blocks)) / kUnits);
  const double noise =
      internal::Random(shape * kCount + std::stoi(std::string(kernel.substr(1)))).Uniform();
  return (2000 +
          waves * (static_cast<double>(sizes.depth) * step_ns + (blocks.prefetches ? 400 : 0))) *
         (1 + 0.01 * noise);
}

double OwnKernels::BestNs(int shape) {
  double best_ns = HUGE_VAL;
  for (int kernel = 0; kernel < kCount; ++kernel)
    best_ns = std::min(best_ns, TimeNs(Name(kernel), shape));
  return best_ns;
}

Problem OwnKernels::Shape(int shape) const {
  const OwnSizes sizes = OwnSizesOf(shape);
  return Value(
      Problem::Parse(fmt::format("gemm {}={} {}={} {}={} window={} dtype=bf16", rows, sizes.rows,
                                 columns, sizes.columns, depth, sizes.depth, shape % 2 - 1)));
}

Writer OwnKernels::Start() const {
  Writer writer;
  RequireOk(writer.AddDevice(
      {.name = std::string(kDevice), .compute_units = gives_units ? uint64_t{kUnits} : 0}));
  for (int kernel = 0; kernel < kCount; ++kernel) {
    const OwnBlocks blocks = OwnBlocksOf(Name(kernel));
    RequireOk(
        writer.AddKernel(kDevice, {.name = Name(kernel),
                                   .typed_parameters = {{block_rows, blocks.rows},
                                                        {block_columns, blocks.columns},
                                                        {"prefetch", blocks.prefetches},
                                                        {"scale", -0.5},
                                                        {"precision", std::string("tf32")}}}));
  }
  return writer;
}

void OwnKernels::Time(std::string_view kernel, int shape, Writer* writer) const {
  const int64_t programs = gives_programs ? OwnPrograms(OwnSizesOf(shape), OwnBlocksOf(kernel)) : 0;
  RequireOk(writer->AddTiming(kDevice, kernel, Shape(shape),
                              {.time_ns = TimeNs(kernel, shape), .programs = programs}));
}

void OwnKernels::TimeAll(int first, int end, Writer* writer) const {
  for (int shape = first; shape < end; ++shape) {
    for (int kernel = 0; kernel < kCount; ++kernel) Time(Name(kernel), shape, writer);
  }
}

Writer OwnKernels::Timed(int shape_count) const {
  Writer writer = Start();
  TimeAll(0, shape_count, &writer);
  return writer;
}

double OwnKernels::UnseenShare(const Selector& selector) const {
  constexpr int kFirst = 1000, kShapes = 100;
  double log_sum = 0;
  for (int shape = kFirst; shape < kFirst + kShapes; ++shape) {
    Candidate first;
    REQUIRE(selector.Select(Shape(shape), {&first, 1}).ok());
    log_sum += std::log(BestNs(shape) / TimeNs(first.kernel, shape));
  }
  return std::exp(log_sum / kShapes);
}

Selector Serve(Writer* writer) { return Value(Selector::Create(Value(writer->ToRegistry()))); }

}  // namespace planreg::testing
