#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <set>

#include "importer/readers/onednn_plans/plan_registry.h"
#include "importer/writer/document.h"
#include "lib/base/error.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"
#include "lib/store/format.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"
#include "tools/regtool/document_json.h"
#include "tools/regtool/output/dump_views.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using internal::Contents;
using internal::DraftBucket;

struct DumpOptions {
  std::string path;
  std::vector<std::string> views;
  std::string device;
  std::string operation;
  std::string direction;
  std::string type;
  std::string family;
  std::string kernel;
  std::string state;
  bool as_json = false;
  bool as_onednn = false;

  bool filters_kernels() const { return !(family + kernel + state).empty(); }
  bool filters_anything() const {
    return filters_kernels() || !(device + operation + direction + type).empty();
  }
};

std::string ViewNames() {
  std::string names;
  for (const DumpView& view : DumpViews()) names += fmt::format("{}, ", view.name);
  return names + "summary or all";
}

Result<std::set<std::string_view>> ChosenViews(const DumpOptions& options) {
  std::set<std::string_view> chosen;
  for (const std::string& list : options.views) {
    for (const std::string_view name : internal::SplitAt(list, ',')) {
      const bool is_view = std::any_of(DumpViews().begin(), DumpViews().end(),
                                       [&](const DumpView& view) { return view.name == name; });
      if (!is_view && name != "summary" && name != "all") {
        return internal::Invalid("--show takes {}, not {}", ViewNames(), internal::Quoted(name));
      }
      chosen.insert(name);
    }
  }
  if (!chosen.empty() && options.as_json) {
    return internal::Invalid("--json prints every field, so it takes filters but not --show");
  }
  if (chosen.empty() && !options.kernel.empty()) chosen = {"kernels", "models"};
  if (chosen.empty()) chosen = {"summary"};
  return chosen;
}

// Takes a bucket's word for a direction, or benchdnn's.
Result<Direction> ReadDirectionFilter(std::string_view text) {
  const std::string word = internal::LowerCase(text);
  if (const auto direction = internal::ValueFor<Direction>(internal::kDirectionWords, word)) {
    return *direction;
  }
  if (internal::HasWord("fwd_i fwd_d fwd_b", word)) return Direction::kForward;
  if (word == "bwd_d") return Direction::kBackwardData;
  if (internal::HasWord("bwd_w bwd_wb", word)) return Direction::kBackwardWeights;
  return internal::Invalid("--dir takes forward, backward_data or backward_weights, not {}",
                           internal::Quoted(text));
}

Status FilterBuckets(const DumpOptions& options, const Registry& registry, Contents* contents) {
  const auto keep = [&](const auto& is_wanted) {
    std::erase_if(contents->buckets,
                  [&](const auto& entry) { return !is_wanted(entry.second.name); });
  };
  if (!options.device.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(registry.devices(), options.device));
    contents->devices = {{device.name, device}};
    keep([&](const auto& name) { return name.device == device.name; });
  }
  if (!options.operation.empty()) {
    const bool is_conv = options.operation == "deconv" || options.operation == "ip";
    keep([&](const auto& name) {
      return name.signature.substr(0, name.signature.find('(')) ==
             (is_conv ? "conv" : options.operation);
    });
  }
  if (!options.direction.empty()) {
    PLANREG_ASSIGN(const Direction direction, ReadDirectionFilter(options.direction));
    keep([&](const auto& name) { return name.direction == static_cast<uint8_t>(direction); });
  }
  if (!options.type.empty()) {
    PLANREG_ASSIGN(const DataType type,
                   internal::At("--dt", internal::ParseDataType(options.type)));
    keep([bits = internal::ElementBits(type)](const auto& name) {
      return name.a_bits == bits || name.b_bits == bits;
    });
  }
  return {};
}

bool MatchesPattern(const std::string& pattern, const std::string& name) {
  return pattern.empty() || pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

void FilterKernels(const DumpOptions& options, DraftBucket* bucket) {
  std::erase_if(bucket->kernels, [&](const auto& entry) {
    return !MatchesPattern(options.kernel, entry.first) ||
           !MatchesPattern(options.family, bucket->FamilyOf(entry.second).record.name) ||
           !(options.state.empty() || options.state == StateWord(entry.second.descriptor.state));
  });
  std::erase_if(bucket->groups, [&](const auto& group) {
    return std::none_of(bucket->kernels.begin(), bucket->kernels.end(),
                        [&](const auto& entry) { return entry.second.family_id == group.first; });
  });
  // An overlay's pins name kernels that it does not hold.
  const bool goes_by_name = options.family.empty() && options.state.empty();
  for (auto* pins : {&bucket->exact_pins, &bucket->range_pins}) {
    std::erase_if(*pins, [&](const auto& entry) {
      const std::string& kernel = entry.second.kernel;
      return goes_by_name ? !MatchesPattern(options.kernel, kernel)
                          : !bucket->kernels.contains(kernel);
    });
  }
}

internal::ByName<size_t> CountWins(const DraftBucket& bucket) {
  internal::ByName<size_t> wins;
  std::map<internal::Hash128, std::pair<float, std::string_view>> fastest;
  for (const auto& [name, kernel] : bucket.kernels) {
    wins[name] = 0;
    if (kernel.descriptor.state == schema::State::Rejected) continue;
    for (const auto& [key, sample] : kernel.samples) {
      const std::pair<float, std::string_view> result(sample.time_ns, name);
      auto& best = fastest.try_emplace(key, result).first->second;
      best = std::min(best, result);
    }
  }
  for (const auto& [key, best] : fastest) ++wins.find(best.second)->second;
  return wins;
}

// Leaves in `contents` only what passes the filters.
Result<std::vector<ShownBucket>> ApplyFilters(const DumpOptions& options, const Registry& registry,
                                              Contents* contents) {
  if (!options.state.empty() &&
      !internal::HasWord("active inactive untimed rejected", options.state)) {
    return internal::Invalid("--state takes active, inactive, untimed or rejected, not {}",
                             internal::Quoted(options.state));
  }
  PLANREG_TRY(FilterBuckets(options, registry, contents));
  std::vector<ShownBucket> shown;
  for (auto entry = contents->buckets.begin(); entry != contents->buckets.end();) {
    DraftBucket& bucket = entry->second;
    internal::ByName<size_t> wins = CountWins(bucket);
    if (options.filters_kernels()) FilterKernels(options, &bucket);
    if (bucket.kernels.empty() && bucket.exact_pins.empty() && bucket.range_pins.empty()) {
      entry = contents->buckets.erase(entry);
      continue;
    }
    std::string title = internal::Describe(internal::RequirementsOf(bucket.name));
    if (contents->devices.size() > 1) title += " on " + bucket.name.device;
    shown.push_back({std::move(title), &bucket, std::move(wins)});
    ++entry;
  }
  return shown;
}

void PrintDocument(const schema::DocumentT& document) {
  const std::string text = DocumentToJson(document);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void PrintViews(const std::set<std::string_view>& views, const Contents& contents,
                std::span<const ShownBucket> buckets) {
  if (views.contains("summary") || views.contains("all")) PrintSummary(contents, buckets);
  for (const DumpView& view : DumpViews()) {
    if (!views.contains(view.name) && !views.contains("all")) continue;
    if (view.print(buckets) || views.contains("all")) continue;
    PrintLine();
    PrintLine(fmt::format("No {}.", view.name == "exact" ? "exact results" : view.name));
  }
}

Result<Exit> DumpOneDnnText(DumpOptions options) {
  PLANREG_ASSIGN(const Registry registry, Registry::Open(options.path));
  DeviceInfo device;
  if (const std::string name = std::exchange(options.device, {}); !name.empty()) {
    PLANREG_ASSIGN(device, FindStoredDevice(registry.devices(), name));
  }
  if (options.as_json || options.filters_anything() || !options.views.empty()) {
    return internal::Invalid("--onednn takes no other option but --device");
  }
  PLANREG_ASSIGN(const std::string text,
                 internal::At(options.path, importer::ExportPlanRegistry(registry, device.name)));
  std::fwrite(text.data(), 1, text.size(), stdout);
  return Exit::kDone;
}

Result<Exit> Dump(const DumpOptions& options) {
  if (options.as_onednn) return DumpOneDnnText(options);
  PLANREG_ASSIGN(const std::set<std::string_view> views, ChosenViews(options));
  PLANREG_ASSIGN(LoadedRegistry loaded, LoadedRegistry::Load(options.path));
  auto& [registry, contents] = loaded;
  const internal::Snapshot& snapshot = RegistryAccess::Of(registry);
  if (options.as_json && !options.filters_anything()) {
    PrintDocument(internal::ReadDocument(snapshot));
    return Exit::kDone;
  }
  const std::string whole = DescribeContents(contents);
  PLANREG_ASSIGN(const auto buckets, ApplyFilters(options, registry, &contents));
  if (buckets.empty() && options.filters_anything()) {
    PrintMessage(fmt::format("nothing in {} passes the filters", options.path));
    return Exit::kNegative;
  }
  if (options.as_json) {
    PLANREG_ASSIGN(const schema::DocumentT document, internal::Encode(contents));
    PrintDocument(document);
    return Exit::kDone;
  }
  PrintLine(fmt::format("{}: format {}, {}, {}", options.path, snapshot.catalog().format_version(),
                        FormatBytes(static_cast<double>(snapshot.size_bytes())), whole));
  if (options.filters_anything()) PrintLine("Filtered to " + DescribeContents(contents));
  PrintViews(views, contents, buckets);
  if (options.views.empty() && options.kernel.empty()) {
    PrintLine();
    PrintLine("More with --show " + ViewNames());
  }
  return Exit::kDone;
}

}  // namespace

Command DumpCommand() {
  const auto options = std::make_shared<DumpOptions>();
  return {"dump",
          "Show what a registry holds",
          "regtool dump h200.planreg --dt f16 --state active --show kernels,models",
          {{"registry", &options->path, "FILE", "The registry", true},
           {"--show", &options->views, "LIST", "Any of " + ViewNames()},
           {"--device", &options->device, "NAME", "Only this device"},
           {"--op", &options->operation, "NAME", "Only this operation"},
           {"--dir", &options->direction, "NAME", "Only this direction"},
           {"--dt", &options->type, "TYPE", "Only buckets for inputs of this type's size"},
           {"--family", &options->family, "PATTERN", "Only these families; * and ? are wildcards"},
           {"--kernel", &options->kernel, "PATTERN", "Only these kernels, in detail"},
           {"--state", &options->state, "NAME", "Only active, inactive, untimed or rejected ones"},
           {"--onednn", &options->as_onednn, "", "Print the text that import-onednn read"},
           {"--json", &options->as_json, "", "Print every record, as one document for restore"}},
          [options] { return Dump(*options); }};
}

}  // namespace planreg::regtool
