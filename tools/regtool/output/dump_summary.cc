// The default view of `regtool dump`, which stays short however many kernels there are.
#include <fmt/format.h>

#include <algorithm>

#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/output/dump_views.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

void PrintSection(std::string_view heading, const Table& table) {
  PrintLine();
  PrintLine(heading);
  table.Print("  ");
}

// The held-out error over the samples of several models.
class PooledError {
 public:
  void Add(const schema::ModelT* model) {
    if (!model || model->held_out_error < 0) return;
    sum_ += double{model->held_out_error} * model->samples;
    samples_ += model->samples;
  }
  std::string ToString() const { return samples_ > 0 ? FormatShare(sum_ / samples_) : "-"; }

 private:
  double sum_ = 0;
  double samples_ = 0;
};

void SummariseDevices(const internal::Contents& contents) {
  Table table({"name", "type", ">units", ">launch", "vendor", "driver"});
  for (const auto& [name, device] : contents.devices) {
    table.AddRow({name, device.is_gpu ? "gpu" : "cpu",
                  device.compute_units > 0 ? std::to_string(device.compute_units) : "-",
                  device.launch_ns > 0 ? FormatTime(device.launch_ns) : "-",
                  device.vendor.empty() ? "-" : device.vendor,
                  device.driver.empty() ? "-" : device.driver});
  }
  PrintSection("Devices", table);
  for (const auto& [name, device] : contents.devices) {
    Table facts({"fact", ">value"});
    for (const auto& [fact, value] : device.calibration)
      facts.AddRow({fact, fmt::format("{}", value)});
    if (!device.calibration.empty()) PrintSection("Calibration of " + name, facts);
  }
}

void SummariseBuckets(std::span<const ShownBucket> buckets) {
  Table table({"bucket", ">kernels", ">active", ">problems", ">exact", ">samples", ">failures",
               ">pins", ">model error"});
  for (const ShownBucket& shown : buckets) {
    Census census;
    census.Add(*shown.bucket);
    PooledError error;
    for (const auto& [name, kernel] : shown.bucket->kernels)
      error.Add(kernel.descriptor.model.get());
    std::vector<std::string> cells = {shown.title};
    for (const size_t count :
         {census.kernels, census.active_kernels, census.problems, census.exact_problems,
          census.samples, census.failures, census.pins}) {
      cells.push_back(std::to_string(count));
    }
    cells.push_back(error.ToString());
    table.AddRow(std::move(cells));
  }
  PrintSection("Buckets", table);
}

void SummariseFamilies(std::span<const ShownBucket> buckets) {
  struct Totals {
    size_t by_state[4] = {};
    size_t wins = 0;
    PooledError error;
  };
  internal::ByName<Totals> families;
  for (const ShownBucket& shown : buckets) {
    for (const auto& [name, kernel] : shown.bucket->kernels) {
      Totals& totals = families[shown.bucket->FamilyOf(kernel).record.name];
      ++totals.by_state[static_cast<size_t>(kernel.descriptor.state)];
      totals.wins += shown.wins.at(name);
      totals.error.Add(kernel.descriptor.model.get());
    }
  }
  Table table({"family", ">active", ">inactive", ">untimed", ">rejected", ">wins", ">model error"});
  for (const auto& [name, totals] : families) {
    const auto count = [&by_state = totals.by_state](schema::State state) {
      return std::to_string(by_state[static_cast<size_t>(state)]);
    };
    table.AddRow({name, count(schema::State::Active), count(schema::State::Inactive),
                  count(schema::State::Untimed), count(schema::State::Rejected),
                  std::to_string(totals.wins), totals.error.ToString()});
  }
  if (!families.empty()) PrintSection("Families", table);
}

// As many whole reqs as fit on a line, the kernel's own first.
std::string BriefReqs(const internal::DraftBucket& bucket, const internal::DraftKernel& kernel) {
  constexpr size_t kMostCharacters = 56;
  std::vector<std::string> reqs = OwnReqs(bucket, kernel);
  for (const auto& req : bucket.FamilyOf(kernel).record.reqs) reqs.push_back(req->text);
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

void SummariseKernels(std::span<const ShownBucket> buckets) {
  constexpr size_t kRowBudget = 20;
  const size_t rows_each = std::max<size_t>(kRowBudget / buckets.size(), 1);
  Table table({"kernel", "state", ">wins", ">samples", ">error", "reqs"});
  bool has_kernels = false;
  for (const ShownBucket& shown : buckets) {
    std::vector<const internal::DraftKernel*> kernels;
    for (const auto& [name, kernel] : shown.bucket->kernels) kernels.push_back(&kernel);
    if (kernels.empty()) continue;
    has_kernels = true;
    const auto merit = [&](const internal::DraftKernel* kernel) {
      return std::pair(shown.wins.at(kernel->descriptor.name), kernel->samples.size());
    };
    std::stable_sort(kernels.begin(), kernels.end(),
                     [&](const auto* a, const auto* b) { return merit(a) > merit(b); });
    table.AddRow({kernels.size() > rows_each
                      ? fmt::format("{}, {} of {}:", shown.title, rows_each, kernels.size())
                      : shown.title + ":"});
    kernels.resize(std::min(kernels.size(), rows_each));
    for (const internal::DraftKernel* kernel : kernels) {
      const schema::DescriptorT& descriptor = kernel->descriptor;
      table.AddRow({"  " + descriptor.name, std::string(StateWord(descriptor.state)),
                    std::to_string(merit(kernel).first), std::to_string(kernel->samples.size()),
                    FormatError(descriptor.model ? descriptor.model->held_out_error : -1),
                    BriefReqs(*shown.bucket, *kernel)});
    }
  }
  if (has_kernels) PrintSection("Kernels that were fastest most often", table);
}

}  // namespace

void PrintSummary(const internal::Contents& contents, std::span<const ShownBucket> buckets) {
  SummariseDevices(contents);
  if (buckets.empty()) return;
  SummariseBuckets(buckets);
  SummariseFamilies(buckets);
  SummariseKernels(buckets);
}

}  // namespace planreg::regtool
