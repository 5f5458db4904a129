#include "tools/regtool/arguments/selection_arguments.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/snapshot.h"
#include "tools/regtool/arguments/quantities.h"

namespace planreg::regtool {
namespace {

bool NamesKernelOrFamily(std::span<const Registry> layers, std::string_view name) {
  for (const Registry& layer : layers) {
    for (const internal::StoredBucket& bucket : RegistryAccess::Of(layer).buckets()) {
      for (size_t i = 0; i < bucket.families.size(); ++i) {
        if (bucket.families[i]->record.name == name) return true;
        for (const auto* kernel : internal::Items(bucket.record->groups()->Get(i)->descriptors())) {
          if (internal::View(kernel->name()) == name) return true;
        }
      }
    }
  }
  return false;
}

// The name of an imported kernel may hold colons and equals signs too.
Result<Ban> ParseBan(std::string_view text, std::span<const Registry> layers,
                     std::vector<Range>* ranges) {
  const size_t colon = text.rfind(':');
  if (colon == text.npos || NamesKernelOrFamily(layers, text)) return Ban{text};
  const std::string_view name = text.substr(0, colon);
  const Result<std::vector<Range>> parsed = ParseRanges(text.substr(colon + 1));
  if (!parsed.ok() && !NamesKernelOrFamily(layers, name)) return Ban{text};
  PLANREG_ASSIGN(*ranges, parsed);
  return Ban{name, *ranges};
}

}  // namespace

void SelectionArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"registry", &path_, "FILE", "The registry", true},
       {"--overlay", &overlays_, "FILE", "A registry that lies over it; the first is on top"},
       {"--nearest", &nearest_, "",
        "If the device has no entry, use the most similar one's models"},
       {"--model-only", &model_only_, "", "Pass over pins and measured results"},
       {"--replayed", &replayed_, "", "Do not price the host's time for launches"},
       {"--ban", &ban_texts_, "NAME[:RANGES]", "Rule out a kernel or family, as in 'NAME:mb=1..8'"},
       {"--kernel", &kernel_, "NAME", "Put this kernel first"},
       {"--param", &parameter_texts_, "KEY=VALUE", "Only kernels with this parameter value"}});
  limits_.AddTo(options);
}

Status SelectionArguments::ReadOverrides() {
  PLANREG_ASSIGN(query_, limits_.Read());
  query_.model_only = model_only_;
  for (const std::string_view text : ban_texts_) {
    PLANREG_ASSIGN(bans_.emplace_back(),
                   internal::At("--ban", ParseBan(text, layers_, &ban_ranges_.emplace_back())));
  }
  for (const std::string_view text : parameter_texts_) {
    const size_t equals = text.find('=');
    if (equals == text.npos || equals == 0)
      return internal::Invalid("--param: '{}' is not of the form tile_m=64", text);
    // The selector takes a text for the number or boolean that it spells.
    parameters_.push_back({internal::TrimSpace(text.substr(0, equals)),
                           internal::TrimSpace(text.substr(equals + 1))});
  }
  query_.kernel = kernel_;
  query_.bans = bans_;
  query_.typed_parameters = parameters_;
  return {};
}

std::vector<std::string> SelectionArguments::Paths() const {
  std::vector<std::string> paths = overlays_;
  paths.push_back(path_);
  return paths;
}

Status SelectionArguments::Open() {
  for (const std::string& path : Paths()) {
    PLANREG_ASSIGN(Registry registry, Registry::Open(path));
    layers_.push_back(std::move(registry));
  }
  return ReadOverrides();
}

std::vector<std::string> SelectionArguments::DeviceNames() const {
  std::vector<std::string> names;
  for (const Registry& layer : layers_) {
    for (const DeviceInfo& device : layer.devices()) {
      if (std::count(names.begin(), names.end(), device.name) == 0) names.push_back(device.name);
    }
  }
  return names;
}

Result<Selector> SelectionArguments::CreateSelector(const DeviceInfo& device) const {
  Result<Selector> selector = Selector::Create(layers_, {.device = device,
                                                         .allow_nearest_device = nearest_,
                                                         .price_launches = !replayed_,
                                                         .api = api_,
                                                         .compilers = compilers_});
  if (!selector.ok()) {
    const bool has_remedy = selector.status().code() == StatusCode::kUnknownDevice && !nearest_;
    return internal::Error(selector.status().code(), "{}: {}{}", path_, selector.status().message(),
                           has_remedy ? "; --nearest takes the most similar one" : "");
  }
  if (selector->is_nearest_device()) {
    PrintWarning(fmt::format("{} has no entry; using the models of {}", device.name,
                             selector->device().name));
  }
  if (!selector->staleness().empty()) PrintWarning(selector->staleness());
  return selector;
}

void AddCaveats(const Selector& selector, const Ignored& ignored, Json* object) {
  std::vector<std::string_view> names;
  if (ignored.kernel) names.emplace_back("kernel");
  if (ignored.parameters) names.emplace_back("parameters");
  if (ignored.pin) names.emplace_back("pin");
  if (ignored.ban) names.emplace_back("ban");
  if (!names.empty()) (*object)["ignored"] = names;
  if (selector.is_nearest_device()) (*object)["nearest_device"] = selector.device().name;
  if (!selector.staleness().empty()) (*object)["staleness"] = selector.staleness();
}

}  // namespace planreg::regtool
