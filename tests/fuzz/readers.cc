// The first byte says what follows: 'b' a batch file, 'l' a log, 't' a timing table, and 'p'
// oneDNN's plan registry.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "importer/readers/logs/log_reader.h"
#include "importer/readers/onednn_plans/plan_registry.h"
#include "importer/readers/timings/timing_table.h"
#include "lib/problem/text.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/targets.h"

namespace planreg::fuzz {
namespace {

// Includes are looked for in the working folder first.
class InScratchFolder {
 public:
  InScratchFolder() { std::filesystem::current_path(ScratchFolder()); }
  ~InScratchFolder() { std::filesystem::current_path(before_); }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
};

void CheckEntries(const std::vector<importer::WorkloadEntry>& entries) {
  Expect(!entries.empty(), "a workload has problems");
  for (const importer::WorkloadEntry& entry : entries) {
    Expect(entry.count > 0, "a count is positive");
    Expect(Expected(internal::ParseProblem(entry.text)).problem.SameKey(entry.problem),
           "an entry's text reads back");
  }
}

bool FuzzBatchFile(std::string text) {
  // Without slashes, no include can leave the scratch folder.
  std::replace(text.begin(), text.end(), '/', '_');
  const InScratchFolder inside;
  const std::string path = WriteFileAndPart("batch", text);
  const importer::WorkloadDefaults defaults{.custom_operations = {"softmax"}};
  Result<importer::Workload> batch = importer::OpenWorkloadFile(path, {defaults});
  if (!IsAccepted(batch.status())) return false;
  // A few lists can multiply to a million problems, which would only take time.
  std::vector<importer::WorkloadEntry> entries;
  const Status status = batch->stream([&](importer::WorkloadEntry&& entry) {
    entries.push_back(std::move(entry));
    return entries.size() < 64 ? Status() : Status(StatusCode::kInterrupted, "enough");
  });
  if (status.code() != StatusCode::kInterrupted && !IsAccepted(status)) return false;
  CheckEntries(entries);
  return true;
}

bool FuzzLog(const std::string& text) {
  std::istringstream stream(text);
  importer::TextReader lines(stream, "log", 0);
  const bool is_odd = text.size() % 2 == 1;
  auto log = importer::ReadLog(
      lines, "log", {.defaults = {.batches = is_odd ? "1,3" : ""}, .keeps_unsupported = is_odd});
  if (!IsAccepted(log.status()) || !*log) return false;
  Expect((*log)->Collect().ok(), "the problems of a log read back");
  CheckEntries((*log)->entries);
  return true;
}

bool FuzzTimingTable(std::string_view text) {
  const bool has_keys = text.starts_with("M,");
  const auto table = importer::ReadTimingTable(
      WriteScratchFile("table.csv", text),
      has_keys ? importer::TableKeys{"gemm", {"M", "dtype"}} : importer::TableKeys());
  if (!IsAccepted(table.status())) return false;
  Expect(!table->rows.empty() || !table->failures.empty(), "a table has rows");
  for (const auto& row : table->rows) {
    Expect(row.problem < table->problems.size() && row.kernel < table->kernels.size(),
           "a row names a problem and a kernel");
    Expect(row.time_ns > 0 && std::isfinite(row.time_ns), "a time is positive and finite");
  }
  for (const auto& kernel : table->kernels) {
    Expect(!kernel.name.empty(), "a kernel has a name");
  }
  return true;
}

bool FuzzPlanRegistry(std::string_view text) {
  Writer writer;
  Expect(writer.AddDevice({.name = "Xe", .compute_units = 512}).ok(), "the device can be added");
  const auto imported = importer::ImportPlanRegistry(WriteScratchFile("plans.txt", text), "Xe",
                                                     importer::XeGeneration::kXeHpc, &writer);
  const std::string path = ScratchFolder() / "plans.reg";
  if (!IsAccepted(imported.status()) || !IsAccepted(writer.Publish(path))) return false;
  const Registry registry = Expected(Registry::Open(path));
  Expect(Expected(importer::ExportPlanRegistry(registry, "")) == imported->text,
         "the text comes back unchanged");
  UseSelector(Expected(Selector::Create(registry, {.cache_bytes = 0})),
              Expected(Problem::Parse("conv --dir=FWD_I mb8ic64ih56oc64kh3ph1")));
  return true;
}

}  // namespace

bool FuzzReaders(std::string_view input) {
  if (input.empty()) return false;
  const std::string text(input.substr(1));
  switch (input[0]) {
    case 'b':
      return FuzzBatchFile(text);
    case 'l':
      return FuzzLog(text);
    case 't':
      return FuzzTimingTable(text);
    case 'p':
      return FuzzPlanRegistry(text);
    default:
      return false;
  }
}

}  // namespace planreg::fuzz
