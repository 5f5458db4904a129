#include "tools/regtool/selection_arguments.h"

#include <algorithm>

#include "lib/base/error.h"
#include "tools/regtool/output.h"
#include "tools/regtool/quantities.h"

namespace planreg::regtool {

void SelectionArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"registry", &path_, "FILE", "The registry", true},
       {"--overlay", &overlays_, "FILE", "A registry that lies over it; the first is on top"},
       {"--nearest", &nearest_, "",
        "If the device has no entry, use the most similar one's models"},
       {"--model-only", &query_.model_only, "", "Pass over pins and measured results"},
       {"--deterministic", &query_.deterministic, "", "Only kernels that repeat bit for bit"},
       {"--constant-weights", &query_.constant_weights, "", "Do not price reordering the weights"},
       {"--replayed", &replayed_, "", "Do not price the host's time for launches"},
       {"--max-workspace", &max_workspace_, "SIZE", "The most scratch memory, such as 0 or 64MiB"},
       {"--ban", &ban_texts_, "NAME[:RANGES]", "Rule out a kernel or family, as in 'NAME:mb=1..8'"},
       {"--kernel", &kernel_, "NAME", "Put this kernel first"},
       {"--param", &parameter_texts_, "KEY=VALUE", "Only kernels with this parameter value"}});
}

Status SelectionArguments::ReadOverrides() {
  if (!max_workspace_.empty()) {
    PLANREG_ASSIGN(query_.max_workspace_bytes,
                   internal::At("--max-workspace", ParseBytes(max_workspace_)));
  }
  for (const std::string_view text : ban_texts_) {
    // The name of an imported kernel may hold colons too.
    const size_t colon = text.rfind(':', text.find('='));
    const bool has_ranges = text.find('=') != text.npos && colon != text.npos;
    std::vector<Range>& ranges = ban_ranges_.emplace_back();
    if (has_ranges) {
      PLANREG_ASSIGN(ranges, internal::At("--ban", ParseRanges(text.substr(colon + 1))));
    }
    bans_.push_back({has_ranges ? text.substr(0, colon) : text, ranges});
  }
  for (const std::string_view text : parameter_texts_) {
    PLANREG_ASSIGN(const Parameter parameter, internal::At("--param", ParseParameter(text)));
    parameters_.push_back(parameter);
  }
  query_.kernel = kernel_;
  query_.bans = bans_;
  query_.parameters = parameters_;
  return {};
}

std::vector<std::string> SelectionArguments::Paths() const {
  std::vector<std::string> paths = overlays_;
  paths.push_back(path_);
  return paths;
}

Status SelectionArguments::Open() {
  PLANREG_TRY(ReadOverrides());
  for (const std::string& path : Paths()) {
    PLANREG_ASSIGN(Registry registry, Registry::Open(path));
    layers_.push_back(std::move(registry));
  }
  return {};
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

Result<Selector> SelectionArguments::CreateSelector(const DeviceInfo& device,
                                                    size_t miss_log_capacity) const {
  Result<Selector> selector = Selector::Create(layers_, {.device = device,
                                                         .allow_nearest_device = nearest_,
                                                         .price_launches = !replayed_,
                                                         .miss_log_capacity = miss_log_capacity});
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

std::vector<std::string_view> NamesOf(const Ignored& ignored) {
  std::vector<std::string_view> names;
  if (ignored.kernel) names.emplace_back("kernel");
  if (ignored.parameters) names.emplace_back("parameters");
  if (ignored.pin) names.emplace_back("pin");
  if (ignored.ban) names.emplace_back("ban");
  return names;
}

}  // namespace planreg::regtool
