// How soon a packed registry answers, and whether it serves unseen shapes with no compiler.
//
//   planreg_packed_bench PACKED WORKLOAD [SHAPES]
//
// With SHAPES, it runs and checks that many new shapes with the workload's traits, through CUDA.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "importer/backends/backends.h"
#include "importer/operations/draw.h"
#include "importer/readers/workload.h"
#include "importer/tuner/device/checker.h"
#include "importer/tuner/device/devices.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::bench {
namespace {

const SelectorOptions kWithoutCompilers = {.allow_nearest_device = true,
                                           .price_launches = false,
                                           .api = Api::kCuda,
                                           .compilers = {false, false}};

Status PlanFor(const Selector& selector, const Problem& problem, Plan* plan) {
  Candidate pick;
  if (selector.Select(problem, {&pick, 1}).ok()) return selector.Resolve(problem, pick, plan);
  return internal::Invalid("{}: {}", problem.ToString(), selector.Explain(problem).reason);
}

Status TimeFirstAnswer(const std::string& path, const Problem& problem) {
  std::vector<double> times_ms(51);
  for (double& time_ms : times_ms) {
    const auto start = std::chrono::steady_clock::now();
    PLANREG_ASSIGN(const Registry registry, Registry::Open(path));
    PLANREG_ASSIGN(const Selector selector, Selector::Create(registry, kWithoutCompilers));
    Plan plan;
    PLANREG_TRY(PlanFor(selector, problem, &plan));
    time_ms =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  const double first_ms = times_ms[0];
  std::ranges::sort(times_ms);
  fmt::print("From Open to the first plan: {:.2f} ms the first time, and a median of {:.2f} ms\n",
             first_ms, times_ms[times_ms.size() / 2]);
  return {};
}

Status RunUnseenShapes(const std::string& path, const importer::Workload& workload, int64_t count) {
  PLANREG_ASSIGN(const importer::Backend* backend, importer::FindBackend("cuda"));
  PLANREG_ASSIGN(const importer::Device device, importer::ChooseDevice(*backend, "auto"));
  PLANREG_ASSIGN(const auto queue, backend->open_queue(device, ""));
  SelectorOptions options = kWithoutCompilers;
  options.device = device.info;
  PLANREG_ASSIGN(const Registry registry, Registry::Open(path));
  PLANREG_ASSIGN(const Selector selector, Selector::Create(registry, options));
  importer::Checker checker(queue.get());
  internal::Random random(2);  // Packing draws its own shapes from another seed.
  std::map<std::string_view, int> by_family;
  Plan plan;
  for (int64_t i = 0; i < count; ++i) {
    const Problem& like = workload.entries[i % workload.entries.size()].problem;
    const Problem problem =
        importer::DrawRealistic(like, {.max_operations = 3e8, .max_bytes = 2e6}, &random);
    PLANREG_TRY(PlanFor(selector, problem, &plan));
    PLANREG_ASSIGN(const importer::Execution run, checker.Check(selector, problem, plan));
    if (run.fault) return internal::Invalid("{}: {}", problem.ToString(), run.fault->message);
    ++by_family[plan.family()];
  }
  for (const auto& [family, shapes] : by_family)
    fmt::print("{:6} correct with {}\n", shapes, family);
  return {};
}

Status Run(const std::vector<std::string>& arguments) {
  const auto count = arguments.size() == 3 ? internal::ToInteger(arguments[2]) : 0;
  if (arguments.size() < 2 || arguments.size() > 3 || !count) {
    return internal::Invalid("usage: planreg_packed_bench PACKED WORKLOAD [SHAPES]");
  }
  PLANREG_ASSIGN(const importer::Workload workload, importer::ReadWorkloadFile(arguments[1], {}));
  PLANREG_TRY(TimeFirstAnswer(arguments[0], workload.entries.at(0).problem));
  return *count == 0 ? Status() : RunUnseenShapes(arguments[0], workload, *count);
}

}  // namespace
}  // namespace planreg::bench

int main(int argc, char** argv) {
  const planreg::Status status = planreg::bench::Run({argv + 1, argv + argc});
  if (!status.ok()) fmt::print(stderr, "{}\n", status.message());
  return status.ok() ? 0 : 1;
}
