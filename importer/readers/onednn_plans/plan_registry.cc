#include "importer/readers/onednn_plans/plan_registry.h"

#include <fmt/format.h>

#include "importer/readers/onednn_plans/plan_rules.h"
#include "importer/readers/text/text_file.h"
#include "importer/writer/family_compiler.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/snapshot.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kPlanNamePrefix = "onednn_";
constexpr std::string_view kPlanTwinSuffix = "_stream_k";

struct PlanLine {
  PlanEntry entry;
  std::string place;
  std::string text;  // With the comments above it, and for the last entry those below.
};

Result<std::vector<PlanLine>> ReadPlanLines(const std::string& path) {
  PLANREG_ASSIGN(const std::string contents, ReadTextFile(path));
  std::vector<PlanLine> lines;
  std::string text;
  std::string_view rest = contents;
  for (size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = TakeLine(rest);
    text.append(line).push_back('\n');
    const std::string_view content = internal::TrimSpace(line);
    if (content.empty() || content.starts_with('#')) continue;
    const std::string place = fmt::format("{}:{}", path, number);
    PLANREG_ASSIGN(PlanEntry entry, internal::At(place, ParsePlanEntry(content)));
    lines.push_back({std::move(entry), place, std::exchange(text, {})});
  }
  if (lines.empty()) return internal::Invalid("{}: it holds no entries", path);
  lines.back().text += text;
  return lines;
}

// Names sort in the order of the file, so that the earlier of two equal candidates wins.
std::string PlanKernelName(const PlanEntry& entry, size_t number, size_t count) {
  const size_t digits = std::max<size_t>(3, std::to_string(count).size());
  std::string name = fmt::format("{}{:0{}}", kPlanNamePrefix, number, digits);
  for (const PlanTile* tile : {&entry.iteration_tile, &entry.group_tile}) {
    if (!tile->empty()) name += '_';
    for (const auto& [dimension, size] : *tile) name += dimension + std::to_string(size);
  }
  return name;
}

Status AddPlanKernel(const PlanLine& line, std::string name, bool is_stream_k,
                     std::string_view device, XeGeneration generation, Writer* writer) {
  const PlanEntry& entry = line.entry;
  // A twin is tried only where its entry fits.
  ExternalKernel kernel{.name = std::move(name),
                        .payload = line.text,
                        .reqs = PlanReqs(entry, generation),
                        .deterministic = !is_stream_k,
                        .any_traits = true};
  if (is_stream_k) {
    for (std::string& req : StreamKReqs(entry.direction)) kernel.reqs.push_back(std::move(req));
  }
  StatePlanCost(entry, is_stream_k, &kernel);
  PLANREG_ASSIGN(const Problem like, Problem::Conv({}, {.direction = entry.direction,
                                                        .src_type = entry.tensors[0].type,
                                                        .wei_type = entry.tensors[1].type,
                                                        .dst_type = entry.tensors[2].type}));
  return internal::At(line.place, writer->AddKernel(device, kernel, like));
}

}  // namespace

Result<PlanImport> ImportPlanRegistry(const std::string& path, std::string_view device,
                                      XeGeneration generation, Writer* writer) {
  PLANREG_ASSIGN(const std::vector<PlanLine> lines, ReadPlanLines(path));
  PlanImport summary;
  for (const PlanLine& line : lines) {
    const PlanEntry& entry = line.entry;
    const std::string name = PlanKernelName(entry, ++summary.entries, lines.size());
    PLANREG_TRY(AddPlanKernel(line, name, entry.is_stream_k, device, generation, writer));
    if (entry.HasStreamKTwin()) {
      PLANREG_TRY(AddPlanKernel(line, name + std::string(kPlanTwinSuffix), true, device, generation,
                                writer));
    }
    summary.text += line.text;
    summary.twins += entry.HasStreamKTwin() ? 1 : 0;
    summary.foreign_entries += entry.Serves(generation) ? 0 : 1;
  }
  return summary;
}

Result<std::string> ExportPlanRegistry(const Registry& registry, std::string_view device) {
  std::map<std::string_view, std::map<std::string_view, std::string_view>> lines_by_device;
  for (const internal::StoredBucket& bucket : RegistryAccess::Of(registry).buckets()) {
    if (!device.empty() && bucket.device() != device) continue;
    for (size_t i = 0; i < bucket.families.size(); ++i) {
      if (!internal::HasStatedCost(*bucket.families[i])) continue;
      for (const auto* kernel : internal::Items(bucket.record->groups()->Get(i)->descriptors())) {
        const std::string_view name = internal::View(kernel->name());
        if (!name.starts_with(kPlanNamePrefix) || name.ends_with(kPlanTwinSuffix)) continue;
        lines_by_device[bucket.device()][name] =
            internal::AsText(internal::Span(kernel->payload()));
      }
    }
  }
  if (lines_by_device.empty()) return internal::Invalid("it holds no entries from import-onednn");
  if (lines_by_device.size() > 1) {
    return internal::Invalid("{} devices have entries from import-onednn; choose one with --device",
                             lines_by_device.size());
  }
  std::string text;
  for (const auto& [name, line] : lines_by_device.begin()->second) text += line;
  return text;
}

}  // namespace planreg::importer
