// How fits and lookups grow with the shapes and kernels of a caller's own operation.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "measure.h"
#include "planreg/writer.h"

namespace planreg::bench {
namespace {

struct OwnProduct {
  int64_t m, n, k;

  explicit OwnProduct(uint32_t number) {
    const Layer layer = LayerNumber(number);
    m = int64_t{layer.batch} * layer.size;
    n = int64_t{8} * layer.out_channels;
    k = int64_t{8} * layer.in_channels;
  }

  Result<Problem> ToProblem() const {
    const ProblemKey keys[] = {{"M", m}, {"N", n}, {"K", k}};
    return Problem::FromKeys("gemm", keys, {});
  }
};

// Part of each time follows no term of the model, so that the fit keeps a residual.
Writer TimeOwnProducts(int shape_count, int kernel_count) {
  Writer writer;
  Require(writer.AddDevice({.name = "gpu", .compute_units = 132}));
  for (int kernel = 0; kernel < kernel_count; ++kernel) {
    const std::string name = fmt::format("kernel{}", kernel);
    const int64_t rows = 16 << kernel % 5;
    const int64_t columns = 16 << kernel / 5 % 5;
    const int64_t stages = 1 + kernel / 25;
    Require(writer.AddKernel(
        "gpu",
        {.name = name, .typed_parameters = {{"BM", rows}, {"BN", columns}, {"stages", stages}}}));
    for (int shape = 0; shape < shape_count; ++shape) {
      const OwnProduct product(shape);
      const int64_t programs =
          (product.m + rows - 1) / rows * ((product.n + columns - 1) / columns);
      const double waves = std::ceil(static_cast<double>(programs) / 132);
      const double stalls =
          1 + std::abs(std::log(static_cast<double>(product.k * stages) / 4096)) / 8;
      const auto work = static_cast<double>(product.k * (rows * columns + 64 * (rows + columns)));
      Require(
          writer.AddTiming("gpu", name, Take(product.ToProblem()),
                           {.time_ns = 2000 + waves * stalls * work / 4096, .programs = programs}));
    }
  }
  return writer;
}

double NewShapeNs(const Selector& selector) {
  constexpr uint32_t kLookups = 2000;
  uint32_t next = 1 << 20;
  double fastest_ns = std::numeric_limits<double>::max();
  for (int round = 0; round < 100; ++round) {
    fastest_ns = std::min(fastest_ns, TimeNs([&] {
                            for (uint32_t i = 0; i < kLookups; ++i) {
                              const Result<Problem> problem = OwnProduct(next++).ToProblem();
                              Candidate best;
                              if (!problem.ok() || !selector.Select(*problem, {&best, 1}).ok())
                                throw std::runtime_error("a product has no kernel");
                            }
                          }));
  }
  return fastest_ns / kLookups;
}

}  // namespace

Figures MeasureOwnKernels() {
  Figures figures;
  for (const auto& [shapes, kernels] : {std::pair(64, 50), {640, 50}, {64, 500}}) {
    Writer writer = TimeOwnProducts(shapes, kernels);
    const std::string prefix = fmt::format("own_{}x{}_", shapes, kernels);
    figures.emplace_back(prefix + "fit_ms", TimeNs([&] { writer.Fit(); }) / 1e6);
    figures.emplace_back(prefix + "new_shape_ns",
                         NewShapeNs(Take(Selector::Create(Take(writer.ToRegistry())))));
  }
  return figures;
}

}  // namespace planreg::bench
