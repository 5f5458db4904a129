// Runs ResNet-50 on a registry's picks and then on one fixed kernel, and checks both with oneDNN.
//
//   example_resnet tools/registries/hopper.planreg --dt f16 --batch 1,8,32 --api cuda
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "engine.h"

namespace resnet {
namespace {

using Clock = std::chrono::steady_clock;

struct Options {
  std::string registry;
  std::string api = "opencl";
  std::string type = "f16";
  std::vector<int64_t> batches = {1, 8, 32};
  int64_t image_side = 224;
  size_t runs = 50;
  std::string cache_folder;
  bool lists_problems = false;

  planreg::DataType data_type() const {
    return type == "f16" ? planreg::DataType::kF16 : planreg::DataType::kF32;
  }
};

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double MedianRunMilliseconds(Engine* engine, size_t runs) {
  std::vector<double> times(runs);
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    engine->Run();
    time = MillisecondsSince(start);
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

// The largest difference, as a share of the largest expected value.
double RelativeError(const std::vector<float>& got, const std::vector<float>& expected) {
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(got[i])) return INFINITY;
    largest = std::max<double>(largest, std::abs(got[i] - expected[i]));
  }
  return largest / std::ranges::max(expected);
}

void ListProblems(const Options& options) {
  const Network network = MakeResNet50(options.image_side);
  for (const int64_t batch : options.batches) {
    for (const Layer& layer : network) {
      if (!layer.is_pooling())
        std::puts(ProblemOf(layer, batch, options.data_type()).ToString().c_str());
    }
  }
}

bool RunAll(const Options& options) {
  // Each of the 49 layers on the longest path rounds its output.
  const double tolerance = options.type == "f16" ? 5e-3 : 2e-5;
  const Network network = MakeResNet50(options.image_side);

  Clock::time_point start = Clock::now();
  const std::unique_ptr<Device> device =
      options.api == "cuda"
          ? OpenCudaDevice(options.data_type())
          : OpenOpenClDevice(Take(planreg::Registry::Open(options.registry)), options.data_type());
  Engine engine(network, device.get(), options.cache_folder);
  device->Finish();
  std::printf("Opening the device and loading weights: %.0f ms\n", MillisecondsSince(start));
  engine.OpenRegistry(options.registry);
  std::printf("%s, %s, with the models of %s\n\n", device->Describe().device.name.c_str(),
              options.type.c_str(), engine.selector().device().name.c_str());

  std::printf("batch  kernels  first result    latency     error  choice\n");
  bool all_agree = true;
  for (const int64_t batch : options.batches) {
    const std::vector<float> images = MakeImages(network, batch);
    const std::vector<float> expected = ComputeReference(network, batch, images);
    for (const std::string& fixed_kernel : {std::string(), engine.BestSingleKernel(batch)}) {
      start = Clock::now();
      engine.OpenRegistry(options.registry);
      engine.Prepare(batch, fixed_kernel);
      engine.SetImages(images);
      engine.Run();
      const std::vector<float> first = engine.Output();
      const double first_ms = MillisecondsSince(start);
      const double latency_ms = MedianRunMilliseconds(&engine, options.runs);
      const double error =
          std::max(RelativeError(first, expected), RelativeError(engine.Output(), expected));
      std::printf("%5lld  %7zu  %9.0f ms  %6.3f ms  %8.1e  %s%s\n", static_cast<long long>(batch),
                  engine.distinct_kernels(), first_ms, latency_ms, error,
                  fixed_kernel.empty() ? "each layer's pick" : fixed_kernel.c_str(),
                  error <= tolerance ? "" : "  WRONG");
      all_agree &= error <= tolerance;
    }
  }
  return all_agree;
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) {
  resnet::Options options;
  CLI::App app("Runs ResNet-50 on a registry's picks, and on one fixed kernel");
  app.add_option("registry", options.registry);
  app.add_option("--api", options.api)->check(CLI::IsMember({"opencl", "cuda"}));
  app.add_flag("--problems", options.lists_problems,
               "Print the layers as a workload, and run none");
  app.add_option("--dt", options.type, "The type of all tensors")
      ->check(CLI::IsMember({"f16", "f32"}));
  app.add_option("--batch", options.batches, "Batch sizes")
      ->delimiter(',')
      ->check(CLI::Range(1, 512));
  app.add_option("--image", options.image_side, "An image's side")->check(CLI::Range(1, 512));
  app.add_option("--runs", options.runs, "Runs to take the median of")->check(CLI::Range(1, 10000));
  app.add_option("--cache", options.cache_folder, "Where compiled kernels are kept");
  try {
    app.parse(argc, argv);
    if (options.lists_problems) return resnet::ListProblems(options), 0;
    if (options.registry.empty()) throw CLI::RequiredError("registry");
    return resnet::RunAll(options) ? 0 : 1;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", resnet::MessageOf(error).c_str());
  }
  return 2;
}
