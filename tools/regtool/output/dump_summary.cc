// The default view of `regtool dump`, which stays short however many kernels there are.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lib/base/error.h"
#include "tools/regtool/output/dump_views.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::BucketView;
using importer::Census;
using importer::KernelView;

void SummariseDevices(std::span<const DeviceInfo> devices) {
  Table table({"name", "type", ">compute units", ">host time a launch", "vendor", "driver"});
  for (const DeviceInfo& device : devices) {
    table.AddRow({device.name, device.is_gpu ? "gpu" : "cpu",
                  device.compute_units > 0 ? std::to_string(device.compute_units) : "-",
                  device.launch_ns > 0 ? FormatTime(device.launch_ns) : "-",
                  device.vendor.empty() ? "-" : device.vendor,
                  device.driver.empty() ? "-" : device.driver});
  }
  table.PrintUnder("Devices");
}

void DescribePack(const schema::Packing& pack) {
  size_t bytes = 0;
  for (const schema::Binary* binary : internal::Items(pack.binaries()))
    bytes += internal::Span(binary->bytes()).size();
  const std::string_view device = internal::View(pack.device());
  const uint64_t capability = pack.compute_capability();
  PrintHeading(
      pack.api() == schema::Api::Cuda
          ? fmt::format("Packed for CUDA, on {}; it suits GPUs of compute capability {}.{}", device,
                        capability / 10, capability % 10)
          : fmt::format("Packed for OpenCL, on {} with driver {}; it suits only those", device,
                        internal::View(pack.driver())));
  PrintLine(fmt::format("  It has {} ({}). Other programs are compiled from their sources.",
                        CountOf(pack.binaries() ? pack.binaries()->size() : 0, "compiled program"),
                        FormatBytes(static_cast<double>(bytes))));
  PrintLine("  Its models and measured results are kept without their samples, so it cannot be");
  PrintLine("  refitted or extended. --show models gives the sizes that were timed.");
}

// The other summaries count samples, which a packed registry lacks.
void ListPackedKernels(std::span<const BucketView> buckets) {
  Table table({"bucket", "kernel", "?only through"});
  for (const BucketView& bucket : buckets) {
    std::string_view heading = bucket.name;
    for (const auto& [name, kernel] : bucket.kernels)
      table.AddCells(std::exchange(heading, {}), name, kernel.needs_cuda() ? "CUDA" : "");
  }
  table.PrintUnder("Kernels");
}

void SummariseBuckets(std::span<const BucketView> buckets) {
  Table table({"bucket", ">kernels", ">active", ">problems", ">exact", ">samples", ">cut short",
               ">failures", ">pins", ">model error"});
  for (const BucketView& bucket : buckets) {
    Census census;
    census.Add(bucket);
    table.AddCells(bucket.name, census.kernels, census.In(schema::State::Active), census.problems,
                   census.exact_problems, census.samples, census.cut_short, census.failures,
                   census.pins, FormatError(census.held_out_error()));
  }
  table.PrintUnder("Buckets: the kernels for one operation, direction and size of input element");
  PrintLine(
      "  Only active kernels are offered. A sample is one timing, and an exact problem is "
      "answered");
  PrintLine("  from its samples. A run that was cut short was only too slow to be worth timing.");
}

void SummariseFamilies(std::span<const BucketView> buckets) {
  std::map<std::string, Census> families;
  std::set<std::string> for_cuda;
  for (const BucketView& bucket : buckets) {
    for (const auto& [name, kernel] : bucket.kernels) {
      families[kernel.family->record.name].Add(kernel);
      if (kernel.needs_cuda()) for_cuda.insert(kernel.family->record.name);
    }
  }
  Table table({"family", ">active", ">inactive", ">untimed", ">rejected", ">wins", ">model error",
               "?only through"});
  using schema::State;
  for (const auto& [name, census] : families) {
    table.AddCells(name, census.In(State::Active), census.In(State::Inactive),
                   census.In(State::Untimed), census.In(State::Rejected), census.wins,
                   FormatError(census.held_out_error()), for_cuda.contains(name) ? "CUDA" : "");
  }
  table.PrintUnder("Families: a win is a timed problem on which no other kernel was faster");
}

// As many of the kernel's own reqs as fit on a line.
std::string BriefReqs(const BucketView& bucket, const KernelView& kernel) {
  constexpr size_t kMostCharacters = 56;
  std::string text;
  size_t left_out = 0;
  for (const std::string& req : OwnReqs(bucket, kernel)) {
    if (text.size() + req.size() > kMostCharacters) {
      ++left_out;
    } else {
      text += (text.empty() ? "" : "; ") + req;
    }
  }
  if (left_out == 0) return text;
  return text.empty() ? CountOf(left_out, "req") : fmt::format("{}; {} more", text, left_out);
}

void SummariseKernels(std::span<const BucketView> buckets) {
  constexpr size_t kRowBudget = 20;
  const size_t rows_each = std::max<size_t>(kRowBudget / buckets.size(), 1);
  Table table({"bucket", "kernel", "state", ">wins", ">samples", ">error", "?own reqs"});
  const KernelView* example = nullptr;
  for (const BucketView& bucket : buckets) {
    std::vector<const KernelView*> kernels;
    for (const auto& [name, kernel] : bucket.kernels) kernels.push_back(&kernel);
    std::ranges::stable_sort(kernels, std::greater(), [](const KernelView* kernel) {
      return std::pair(kernel->wins, kernel->timed_on.size());
    });
    kernels.resize(std::min(kernels.size(), rows_each));
    for (const KernelView* kernel : kernels) {
      const schema::DescriptorT& descriptor = kernel->descriptor;
      if (!kernel->family->record.label.empty() && (!example || kernel->wins > example->wins))
        example = kernel;
      table.AddCells(kernel == kernels[0] ? bucket.name : "", descriptor.name,
                     StateWord(descriptor.state), kernel->wins, kernel->timed_on.size(),
                     FormatError(descriptor.model ? descriptor.model->held_out_error : -1),
                     BriefReqs(bucket, *kernel));
    }
  }
  table.PrintUnder("Kernels that were fastest most often");
  if (example) PrintNameLegend(*example);
}

}  // namespace

Status PrintSummary(const importer::RegistryView& registry) {
  SummariseDevices(registry.devices);
  if (const schema::Packing* pack = importer::PackOf(registry.registry)) {
    DescribePack(*pack);
    ListPackedKernels(registry.buckets);
    return {};
  }
  for (const DeviceInfo& device : registry.devices)
    PLANREG_TRY(PrintCoverage(registry, device.name));
  if (registry.buckets.empty()) return {};
  SummariseBuckets(registry.buckets);
  SummariseFamilies(registry.buckets);
  SummariseKernels(registry.buckets);
  return {};
}

}  // namespace planreg::regtool
