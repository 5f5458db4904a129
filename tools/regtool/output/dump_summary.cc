// The default view of `regtool dump`, which stays short however many kernels there are.
#include <fmt/format.h>

#include <algorithm>

#include "tools/regtool/output/dump_views.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::BucketView;
using importer::Census;
using importer::KernelView;

void SummariseDevices(std::span<const DeviceInfo> devices) {
  Table table({"name", "type", ">units", ">launch", "vendor", "driver"});
  for (const DeviceInfo& device : devices) {
    table.AddRow({device.name, device.is_gpu ? "gpu" : "cpu",
                  device.compute_units > 0 ? std::to_string(device.compute_units) : "-",
                  device.launch_ns > 0 ? FormatTime(device.launch_ns) : "-",
                  device.vendor.empty() ? "-" : device.vendor,
                  device.driver.empty() ? "-" : device.driver});
  }
  table.PrintUnder("Devices");
  for (const DeviceInfo& device : devices) {
    Table facts({"fact", ">value"});
    for (const auto& [fact, value] : device.calibration)
      facts.AddRow({fact, fmt::format("{}", value)});
    facts.PrintUnder("Calibration of " + device.name);
  }
}

void SummariseBuckets(Buckets buckets) {
  Table table({"bucket", ">kernels", ">active", ">problems", ">exact", ">samples", ">failures",
               ">pins", ">model error"});
  for (const BucketView& bucket : buckets) {
    Census census;
    census.Add(bucket);
    table.AddCells(bucket.name, census.kernels, census.In(schema::State::Active), census.problems,
                   census.exact_problems, census.samples, census.failures, census.pins,
                   FormatError(census.held_out_error()));
  }
  table.PrintUnder("Buckets");
}

void SummariseFamilies(Buckets buckets) {
  std::map<std::string, Census> families;
  for (const BucketView& bucket : buckets) {
    for (const auto& [name, kernel] : bucket.kernels)
      families[kernel.family->record.name].Add(kernel);
  }
  Table table({"family", ">active", ">inactive", ">untimed", ">rejected", ">wins", ">model error"});
  using schema::State;
  for (const auto& [name, census] : families) {
    table.AddCells(name, census.In(State::Active), census.In(State::Inactive),
                   census.In(State::Untimed), census.In(State::Rejected), census.wins,
                   FormatError(census.held_out_error()));
  }
  table.PrintUnder("Families");
}

// As many whole reqs as fit on a line, the kernel's own first.
std::string BriefReqs(const KernelView& kernel) {
  constexpr size_t kMostCharacters = 56;
  std::vector<std::string> reqs = OwnReqs(kernel);
  for (const auto& req : kernel.family->record.reqs) reqs.push_back(req->text);
  std::string text;
  size_t left_out = 0;
  for (const std::string& req : reqs) {
    if (text.size() + req.size() > kMostCharacters) {
      ++left_out;
    } else {
      text += (text.empty() ? "" : "; ") + req;
    }
  }
  if (left_out == 0) return text;
  return text.empty() ? CountOf(left_out, "req") : fmt::format("{}; {} more", text, left_out);
}

void SummariseKernels(Buckets buckets) {
  constexpr size_t kRowBudget = 20;
  const size_t rows_each = std::max<size_t>(kRowBudget / buckets.size(), 1);
  Table table({"kernel", "state", ">wins", ">samples", ">error", "reqs"});
  for (const BucketView& bucket : buckets) {
    std::vector<const KernelView*> kernels;
    for (const auto& [name, kernel] : bucket.kernels) kernels.push_back(&kernel);
    if (kernels.empty()) continue;
    std::ranges::stable_sort(kernels, std::greater(), [](const KernelView* kernel) {
      return std::pair(kernel->wins, kernel->timed_on.size());
    });
    table.AddRow({kernels.size() > rows_each
                      ? fmt::format("{}, {} of {}:", bucket.name, rows_each, kernels.size())
                      : bucket.name + ":"});
    kernels.resize(std::min(kernels.size(), rows_each));
    for (const KernelView* kernel : kernels) {
      const schema::DescriptorT& descriptor = kernel->descriptor;
      table.AddCells("  " + descriptor.name, StateWord(descriptor.state), kernel->wins,
                     kernel->timed_on.size(),
                     FormatError(descriptor.model ? descriptor.model->held_out_error : -1),
                     BriefReqs(*kernel));
    }
  }
  table.PrintUnder("Kernels that were fastest most often");
}

}  // namespace

void PrintSummary(const importer::RegistryView& registry) {
  SummariseDevices(registry.devices);
  if (registry.buckets.empty()) return;
  SummariseBuckets(registry.buckets);
  SummariseFamilies(registry.buckets);
  SummariseKernels(registry.buckets);
}

}  // namespace planreg::regtool
