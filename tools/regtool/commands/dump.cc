#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <set>

#include "importer/inspect/document_json.h"
#include "importer/readers/onednn_plans/plan_registry.h"
#include "importer/writer/document.h"
#include "lib/base/error.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/dump_views.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::BucketView;
using importer::RegistryView;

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
  if (chosen.empty() && !options.kernel.empty()) chosen = {"names", "kernels", "models"};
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

Status FilterBuckets(const DumpOptions& options, RegistryView* view) {
  const auto keep = [&](const auto& is_wanted) {
    std::erase_if(view->buckets,
                  [&](const auto& bucket) { return !is_wanted(bucket.requirements); });
  };
  if (!options.device.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(view->devices, options.device));
    view->devices = {device};
    std::erase_if(view->buckets, [&](const auto& bucket) { return bucket.device != device.name; });
  }
  if (!options.operation.empty()) {
    const std::string wanted = internal::LowerCase(options.operation);
    const internal::Operation& operation = internal::OperationNamed(wanted);
    keep([&](const auto& name) {
      return name.signature.substr(0, name.signature.find('(')) ==
             (operation.is_custom() ? wanted : operation.signature);
    });
  }
  if (!options.direction.empty()) {
    PLANREG_ASSIGN(const Direction direction, ReadDirectionFilter(options.direction));
    keep([&](const auto& name) { return name.direction == direction; });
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

bool MatchesPattern(const std::string& pattern, std::string_view name) {
  return pattern.empty() || pattern == name ||
         fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
}

void FilterKernels(const DumpOptions& options, BucketView* bucket) {
  std::erase_if(bucket->kernels, [&](const auto& entry) {
    return !MatchesPattern(options.kernel, entry.first) ||
           !MatchesPattern(options.family, entry.second.family->record.name) ||
           !(options.state.empty() || options.state == StateWord(entry.second.descriptor.state));
  });
  const auto is_gone = [&](const auto& entry) { return !bucket->kernels.contains(entry.kernel); };
  for (auto& [key, problem] : bucket->problems) std::erase_if(problem.times, is_gone);
  // An overlay's pins name kernels that it does not hold.
  const bool goes_by_name = options.family.empty() && options.state.empty();
  std::erase_if(bucket->pins, [&](const importer::PinView& pin) {
    return goes_by_name ? !MatchesPattern(options.kernel, pin.kernel) : is_gone(pin);
  });
}

// Leaves in the view only what passes the filters.
Status ApplyFilters(const DumpOptions& options, RegistryView* view) {
  if (!options.state.empty() &&
      !internal::HasWord("active inactive untimed rejected", options.state)) {
    return internal::Invalid("--state takes active, inactive, untimed or rejected, not {}",
                             internal::Quoted(options.state));
  }
  PLANREG_TRY(FilterBuckets(options, view));
  for (BucketView& bucket : view->buckets) {
    if (options.filters_kernels()) FilterKernels(options, &bucket);
    if (view->devices.size() > 1) bucket.name += fmt::format(" on {}", bucket.device);
  }
  std::erase_if(view->buckets,
                [](const auto& bucket) { return bucket.kernels.empty() && bucket.pins.empty(); });
  return {};
}

Exit PrintVerbatim(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  return Exit::kDone;
}

Status PrintViews(const std::set<std::string_view>& views, bool is_asked_for,
                  const RegistryView& registry) {
  if (views.contains("summary") || views.contains("all")) PLANREG_TRY(PrintSummary(registry));
  for (const DumpView& view : DumpViews()) {
    if (!views.contains(view.name) && !views.contains("all")) continue;
    if (view.print(registry) || views.contains("all")) continue;
    // A default view that has nothing to show is no news.
    if (is_asked_for) PrintHeading(fmt::format("Nothing to show under {}.", view.name));
  }
  return {};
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
  return PrintVerbatim(text);
}

Result<Exit> Dump(const DumpOptions& options) {
  if (options.as_onednn) return DumpOneDnnText(options);
  PLANREG_ASSIGN(const std::set<std::string_view> views, ChosenViews(options));
  PLANREG_ASSIGN(RegistryView view, RegistryView::Open(options.path));
  const internal::Snapshot& snapshot = RegistryAccess::Of(view.registry);
  if (options.as_json && !options.filters_anything())
    return PrintVerbatim(importer::DocumentToJson(internal::ReadDocument(snapshot)));
  const std::string whole = DescribeContents(view);
  PLANREG_TRY(ApplyFilters(options, &view));
  if (view.buckets.empty() && options.filters_anything()) {
    PrintMessage(fmt::format("nothing in {} passes the filters", options.path));
    return Exit::kNegative;
  }
  if (options.as_json) {
    PLANREG_ASSIGN(const schema::DocumentT document, importer::DocumentOfPart(view));
    return PrintVerbatim(importer::DocumentToJson(document));
  }
  PrintLine(fmt::format("{}: format {}, {}, {}", options.path, snapshot.catalog().format_version(),
                        FormatBytes(static_cast<double>(snapshot.size_bytes())), whole));
  if (options.filters_anything()) PrintLine("Filtered to " + DescribeContents(view));
  PLANREG_TRY(PrintViews(views, !options.views.empty(), view));
  if (options.views.empty() && options.kernel.empty())
    PrintHeading("More with --kernel NAME, or --show " + ViewNames());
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
