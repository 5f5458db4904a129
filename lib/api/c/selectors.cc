// Registries, selectors and selections.
#include "lib/api/c/selectors.h"

#include <algorithm>
#include <memory>

#include "lib/problem/words.h"
#include "lib/store/format.h"

struct planreg_registry {
  planreg::Registry value;
  std::vector<planreg_device> devices;  // View the registry's.
};

struct planreg_selection {
  planreg::c::QueryReader reader;
  std::vector<planreg::Candidate> ranked;
  std::vector<planreg_candidate> candidates;
  planreg::Selection outcome;
  std::unique_ptr<planreg_error, decltype(&planreg_error_destroy)> error{nullptr,
                                                                         planreg_error_destroy};
};

namespace planreg::c {
namespace {

static_assert(Mirrors(PLANREG_STALE_REFUSE, StalePolicy::kRefuse) &&
              Mirrors(PLANREG_SCOPE_ENUMERATED, Scope::kEnumerated) &&
              Mirrors(PLANREG_SOURCE_EXTRAPOLATED, Source::kExtrapolated));

Result<SelectorOptions> ReadSelectorOptions(const planreg_selector_options* given) {
  planreg_selector_options from = PLANREG_SELECTOR_OPTIONS_INIT;
  PLANREG_TRY(ReadStruct(given, "options", &from));
  SelectorOptions options{.allow_nearest_device = from.allow_nearest_device,
                          .price_launches = from.price_launches,
                          .cache_bytes = from.cache_bytes,
                          .miss_log_capacity = from.miss_log_capacity,
                          .compilers = {(from.compilers & PLANREG_COMPILER_OPENCL_C) != 0,
                                        (from.compilers & PLANREG_COMPILER_CUDA_CPP) != 0}};
  PLANREG_TRY(ReadEnum(from.api, Api::kCuda, "api", &options.api));
  PLANREG_ASSIGN(options.device, ReadDevice(from.device));
  PLANREG_TRY(
      ReadEnum(from.stale_policy, StalePolicy::kRefuse, "stale_policy", &options.stale_policy));
  PLANREG_ASSIGN(const auto names, ReadArray(from.operations, from.operation_count, "operations"));
  for (const char* operation : names) {
    PLANREG_REQUIRE(operation);
    options.operations.emplace_back(operation);
  }
  return options;
}

}  // namespace

planreg_device ViewDevice(const DeviceInfo& device) {
  return {.struct_size = sizeof(planreg_device),
          .name = device.name.c_str(),
          .vendor = device.vendor.c_str(),
          .driver = device.driver.c_str(),
          .is_gpu = device.is_gpu,
          .compute_units = device.compute_units,
          .max_threads = device.max_threads,
          .max_local_bytes = device.max_local_bytes,
          .max_buffer_bytes = device.max_buffer_bytes,
          .launch_ns = device.launch_ns,
          .compute_capability = device.compute_capability};
}

namespace {

// `rank` takes the query, and fills the selection's `ranked`.
template <typename Rank>
planreg_status FillSelection(const planreg_selector* selector, const planreg_problem* problem,
                             const planreg_query* query, planreg_selection* selection,
                             const Rank& rank) {
  if (!selection) return PLANREG_INVALID_ARGUMENT;
  selection->outcome = {};
  planreg_error* error = nullptr;
  const planreg_status status = Guard(&error, [&]() -> Status {
    PLANREG_REQUIRE(selector);
    PLANREG_TRY(CheckFilled(problem));
    Query read;
    PLANREG_TRY(selection->reader.Read(query, &read));
    selection->outcome = rank(read);
    return {};
  });
  selection->error.reset(error);
  for (size_t i = 0; i < selection->outcome.count; ++i) {
    const Candidate& ranked = selection->ranked[i];
    selection->candidates[i] = {Terminated(ranked.kernel), ranked.time_ns, ranked.workspace_bytes,
                                static_cast<planreg_source>(ranked.source), ranked.handle};
  }
  return status != PLANREG_OK ? status : static_cast<planreg_status>(selection->outcome.code);
}

}  // namespace

Result<planreg_registry*> CreateRegistryHandle(Result<Registry> registry) {
  PLANREG_TRY(registry.status());
  auto handle = std::make_unique<planreg_registry>(planreg_registry{*std::move(registry)});
  for (const DeviceInfo& device : handle->value.devices()) {
    handle->devices.push_back(ViewDevice(device));
  }
  return handle.release();
}

QueryReader::QueryReader() {
  constexpr size_t kUsualLength = 16;
  bans_.reserve(kUsualLength);
  ranges_.reserve(kUsualLength);
  parameters_.reserve(kUsualLength);
  typed_parameters_.reserve(kUsualLength);
}

Status QueryReader::ReadBans(std::span<const planreg_ban> given) {
  ranges_.clear();
  for (const planreg_ban& ban : given) {
    PLANREG_REQUIRE(ban.kernel);
    PLANREG_TRY(AppendRanges(ban.ranges, ban.range_count, &ranges_));
  }
  bans_.clear();
  std::span<const Range> rest = ranges_;
  for (const planreg_ban& ban : given) {
    bans_.push_back({ban.kernel, rest.first(ban.range_count)});
    rest = rest.subspan(ban.range_count);
  }
  return {};
}

Status QueryReader::Read(const planreg_query* given, Query* query) {
  if (!given) return {};
  static constexpr planreg_query kDefaults = PLANREG_QUERY_INIT;
  StructView<planreg_query> view;
  PLANREG_TRY(view.Read(given, "query", kDefaults));
  const planreg_query& from = *view;
  PLANREG_ASSIGN(const auto bans, ReadArray(from.bans, from.ban_count, "bans"));
  PLANREG_TRY(ReadBans(bans));
  PLANREG_ASSIGN(const auto forced, ReadArray(from.parameters, from.parameter_count, "parameters"));
  parameters_.clear();
  for (const planreg_parameter& parameter : forced) {
    PLANREG_REQUIRE(parameter.name);
    parameters_.push_back({parameter.name, parameter.value});
  }
  PLANREG_ASSIGN(const auto typed,
                 ReadArray(from.typed_parameters, from.typed_parameter_count, "typed_parameters"));
  typed_parameters_.clear();
  for (const planreg_typed_parameter& parameter : typed) {
    PLANREG_ASSIGN(typed_parameters_.emplace_back(), ReadTypedParameter(parameter));
  }
  *query = {.max_workspace_bytes = from.max_workspace_bytes,
            .deterministic = from.deterministic,
            .constant_weights = from.constant_weights,
            .model_only = from.model_only,
            .bans = bans_,
            .kernel = OrEmpty(from.kernel),
            .parameters = parameters_,
            .typed_parameters = typed_parameters_,
            .refuse_extrapolated = from.refuse_extrapolated};
  return ReadEnum(from.scope, Scope::kEnumerated, "scope", &query->scope);
}

}  // namespace planreg::c

using namespace planreg;
using namespace planreg::c;

planreg_status planreg_registry_open(const char* path, planreg_registry** registry,
                                     planreg_error** error) {
  return Produce(registry, "registry", error, [&]() -> Result<planreg_registry*> {
    PLANREG_REQUIRE(path);
    return CreateRegistryHandle(Registry::Open(path));
  });
}

void planreg_registry_destroy(planreg_registry* registry) { delete registry; }

const planreg_device* planreg_registry_device(const planreg_registry* registry, size_t index) {
  return registry ? ItemAt(registry->devices, index) : nullptr;
}

const char* planreg_registry_note(const planreg_registry* registry, const char* device,
                                  const char* operation) {
  if (!registry) return "";
  for (const OperationNote& note : registry->value.notes()) {
    if (note.device == OrEmpty(device) &&
        internal::AreSameInAnyCase(note.operation, OrEmpty(operation))) {
      return note.text.c_str();
    }
  }
  return "";
}

planreg_status planreg_selector_create(planreg_registry* const* layers, size_t layer_count,
                                       const planreg_selector_options* options,
                                       planreg_selector** selector, planreg_error** error) {
  return Produce(selector, "selector", error, [&]() -> Result<planreg_selector*> {
    PLANREG_REQUIRE(layers);
    if (layer_count == 0) return internal::Invalid("a selector needs at least one registry");
    std::vector<Registry> registries;
    for (size_t i = 0; i < layer_count; ++i) {
      if (!layers[i]) return NullArgument(fmt::format("layers[{}]", i));
      registries.push_back(layers[i]->value);
    }
    PLANREG_ASSIGN(const SelectorOptions read, ReadSelectorOptions(options));
    PLANREG_ASSIGN(Selector created, Selector::Create(registries, read));
    auto* handle = new planreg_selector{std::move(created)};
    handle->device = ViewDevice(handle->value.device());
    return handle;
  });
}

void planreg_selector_destroy(planreg_selector* selector) { delete selector; }

const planreg_device* planreg_selector_device(const planreg_selector* selector) {
  return selector ? &selector->device : nullptr;
}

bool planreg_selector_is_nearest_device(const planreg_selector* selector) {
  return selector && selector->value.is_nearest_device();
}

const char* planreg_selector_staleness(const planreg_selector* selector) {
  return selector ? selector->value.staleness().c_str() : "";
}

planreg_status planreg_selector_miss_log(const planreg_selector* selector, char** text,
                                         planreg_error** error) {
  return Produce(text, "text", error, [&]() -> Result<char*> {
    PLANREG_REQUIRE(selector);
    return CopyText(selector->value.MissLog());
  });
}

const char* planreg_source_name(planreg_source source) {
  const bool is_known = source >= PLANREG_SOURCE_PINNED && source <= PLANREG_SOURCE_EXTRAPOLATED;
  return is_known ? Terminated(ToString(static_cast<Source>(source))) : "unknown source";
}

planreg_status planreg_selection_create(size_t capacity, planreg_selection** selection,
                                        planreg_error** error) {
  return Produce(selection, "selection", error, [&]() -> Result<planreg_selection*> {
    if (capacity == 0) return internal::Invalid("a selection needs room for a candidate");
    auto handle = std::make_unique<planreg_selection>();
    handle->ranked.resize(std::min<size_t>(capacity, internal::kMaxDescriptorsInBucket));
    handle->candidates.resize(handle->ranked.size());
    return handle.release();
  });
}

void planreg_selection_destroy(planreg_selection* selection) { delete selection; }

planreg_status planreg_select(const planreg_selector* selector, const planreg_problem* problem,
                              const planreg_query* query, planreg_selection* selection) {
  return FillSelection(selector, problem, query, selection, [&](const Query& read) {
    return selector->value.Select(*problem->value, selection->ranked, read);
  });
}

planreg_status planreg_advise(const planreg_selector* selector, const planreg_problem* problem,
                              const planreg_query* query, planreg_selection* selection,
                              double* expected_loss) {
  if (expected_loss) *expected_loss = 0;
  return FillSelection(selector, problem, query, selection, [&](const Query& read) {
    const Advice advice = selector->value.Advise(*problem->value, selection->ranked, read);
    if (expected_loss) *expected_loss = advice.expected_loss;
    return advice.selection;
  });
}

size_t planreg_selection_count(const planreg_selection* selection) {
  return selection ? selection->outcome.count : 0;
}

const planreg_candidate* planreg_selection_candidate(const planreg_selection* selection,
                                                     size_t index) {
  return index < planreg_selection_count(selection) ? &selection->candidates[index] : nullptr;
}

uint32_t planreg_selection_ignored(const planreg_selection* selection) {
  if (!selection) return 0;
  const Ignored& ignored = selection->outcome.ignored;
  return (ignored.kernel ? PLANREG_IGNORED_KERNEL : 0) |
         (ignored.parameters ? PLANREG_IGNORED_PARAMETERS : 0) |
         (ignored.pin ? PLANREG_IGNORED_PIN : 0) | (ignored.ban ? PLANREG_IGNORED_BAN : 0);
}

const char* planreg_selection_reason(const planreg_selection* selection) {
  if (!selection) return "";
  return selection->error ? planreg_error_message(selection->error.get())
                          : Terminated(selection->outcome.reason);
}
