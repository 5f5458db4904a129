// Times a registry's picks against oneDNN's own choices. docs/reference/onednn.md gives the method.
//
//   onednn_bench REGISTRY WORKLOAD [benchdnn options]
#include <fmt/core.h>

#include <cmath>
#include <deque>

#include "importer/backends/backends.h"
#include "importer/backends/onednn/backend.h"
#include "importer/backends/onednn/run.h"
#include "importer/readers/workload.h"
#include "importer/tuner/device/devices.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

// kControl is oneDNN's choice again, on other buffers: the noise of the method. kOpened is its
// choice for open layouts, with reorders from those that the problem gives.
enum Contender : uint8_t { kOwn, kControl, kOpened, kPick, kContenders };
constexpr std::string_view kContenderNames[] = {"own", "control", "opened", "pick"};
using ContenderTimes = std::array<double, kContenders>;

Result<dnnl::primitive_desc> FirstOffer(const onednn::detail::Operation& operation) {
  Result<dnnl::primitive_desc> first = Status(StatusCode::kUnsupported, "oneDNN cannot run it");
  onednn::detail::Walk(operation, [&](const dnnl::primitive_desc& offer) {
    first = offer;
    return true;
  });
  return first;
}

// The contenders take turns, and each round starts with another, so that a change in the machine's
// load meets them all. A turn is one run to warm the caches and one that counts.
ContenderTimes MedianTimes(std::deque<OneDnnRun>* runs) {
  constexpr int kRounds = 11;
  std::array<std::vector<double>, kContenders> samples;
  for (int turn = 0; turn < kRounds * kContenders; ++turn) {
    const int contender = (turn + turn / kContenders) % kContenders;
    (*runs)[contender].TimeNs();
    samples[contender].push_back((*runs)[contender].TimeNs());
  }
  ContenderTimes medians;
  for (int i = 0; i < kContenders; ++i) {
    std::sort(samples[i].begin(), samples[i].end());
    medians[i] = samples[i][kRounds / 2];
  }
  return medians;
}

Result<ContenderTimes> Compare(const Selector& selector, const dnnl::engine& engine,
                               const Problem& problem) try {
  PLANREG_ASSIGN(const OneDnnCase given, OneDnnCase::Create(engine, problem));
  PLANREG_ASSIGN(const dnnl::primitive_desc own, FirstOffer(given.operation));
  PLANREG_ASSIGN(const dnnl::primitive_desc opened,
                 FirstOffer(*onednn::detail::Arranged(given.operation, "any")));
  const onednn::Choice pick = onednn::Choose(selector, own, problem);
  std::deque<OneDnnRun> runs;
  for (const dnnl::primitive_desc& description : {own, own, opened, pick.description}) {
    PLANREG_TRY(runs.emplace_back(given, description).Check());
  }
  const ContenderTimes times = MedianTimes(&runs);
  fmt::print("{:9.1f} {:9.1f} {:9.1f} {:9.1f}  {} -> {}  {}\n", times[kOwn] / 1e3,
             times[kControl] / 1e3, times[kOpened] / 1e3, times[kPick] / 1e3, own.impl_info_str(),
             pick.kernel.empty() ? "the same" : pick.kernel, problem.ToString());
  return times;
} catch (const dnnl::error& error) {
  return Status(StatusCode::kDeviceError, error.what());
}

void PrintSpeedUps(const std::vector<ContenderTimes>& rows) {
  fmt::print("Speed-up over oneDNN's own choice on {} problems:\n", rows.size());
  for (const Contender contender : {kControl, kOpened, kPick}) {
    std::vector<double> ratios;
    double logarithms = 0;
    double own_ns = 0;
    double contender_ns = 0;
    for (const ContenderTimes& times : rows) {
      logarithms += std::log(ratios.emplace_back(times[kOwn] / times[contender]));
      own_ns += times[kOwn];
      contender_ns += times[contender];
    }
    const auto [worst, best] = std::minmax_element(ratios.begin(), ratios.end());
    fmt::print("  {:8} geometric mean {:.3f}, total time {:.3f}, worst {:.2f}, best {:.2f}\n",
               kContenderNames[contender], std::exp(logarithms / static_cast<double>(rows.size())),
               own_ns / contender_ns, *worst, *best);
  }
}

Status CompareAll(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2) {
    return internal::Invalid("usage: onednn_bench REGISTRY WORKLOAD [benchdnn options]");
  }
  PLANREG_ASSIGN(const Registry registry, Registry::Open(arguments[0]));
  PLANREG_ASSIGN(
      const Workload workload,
      ReadWorkloadFile(arguments[1], {{.options = {arguments.begin() + 2, arguments.end()}}}));
  PLANREG_ASSIGN(const Device device, ChooseDevice(**FindBackend("onednn"), "auto"));
  PLANREG_ASSIGN(
      const Selector selector,
      Selector::Create(registry, {.device = device.info, .stale_policy = StalePolicy::kRefuse}));
  const dnnl::engine engine = OpenOneDnnEngine(device.number);
  fmt::print("{}, {}\n   own us   control    opened      pick\n", device.info.name,
             device.info.driver);
  std::vector<ContenderTimes> rows;
  for (const WorkloadEntry& entry : workload.entries) {
    PLANREG_TRY(entry.unsupported);
    PLANREG_ASSIGN(rows.emplace_back(),
                   internal::At(entry.text, Compare(selector, engine, entry.problem)));
  }
  PrintSpeedUps(rows);
  return {};
}

}  // namespace
}  // namespace planreg::importer

int main(int argc, char** argv) {
  const planreg::Status status = planreg::importer::CompareAll({argv + 1, argv + argc});
  if (!status.ok()) fmt::print(stderr, "onednn_bench: {}\n", status.message());
  return status.ok() ? 0 : 2;
}
