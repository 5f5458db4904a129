#include "importer/writer/external_kernel.h"
#include "lib/api/c/boundary.h"
#include "planreg/planreg_writer.h"
#include "planreg/writer.h"

struct planreg_writer {
  planreg::Writer value;
  bool is_half_changed = false;  // An exception cut a call short.
};

namespace planreg::c {
namespace {

static_assert(Mirrors(PLANREG_FAILURE_CUT_SHORT, Failure::kCutShort) &&
              Mirrors(PLANREG_PRUNING_FEWEST, Pruning::kFewest));

Status CheckWhole(const planreg_writer& writer) {
  if (!writer.is_half_changed) return {};
  return internal::Error(StatusCode::kOutOfMemory,
                         "an earlier call ran out of memory and left the writer incomplete");
}

// `change` takes the Writer and returns a Status.
template <typename Change>
planreg_status ChangeWriter(planreg_writer* writer, planreg_error** error, const Change& change) {
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(writer);
    PLANREG_TRY(CheckWhole(*writer));
    writer->is_half_changed = true;
    Status status = change(writer->value);
    writer->is_half_changed = false;
    return status;
  });
}

Status CheckSubject(const char* device, const char* kernel, const planreg_problem* problem) {
  PLANREG_REQUIRE(device);
  PLANREG_REQUIRE(kernel);
  return CheckFilled(problem);
}

Result<std::vector<NamedExpression>> ReadFormula(const planreg_named_expression* given,
                                                 size_t count, std::string_view name) {
  PLANREG_ASSIGN(const auto items, ReadArray(given, count, name));
  std::vector<NamedExpression> read;
  for (const planreg_named_expression& item : items) {
    if (!item.name || !item.expression) {
      return NullArgument(fmt::format("a text of {}[{}]", name, read.size()));
    }
    read.push_back({item.name, item.expression});
  }
  return read;
}

Result<ExternalKernel> ReadKernel(const planreg_kernel& from) {
  ExternalKernel read{.name = std::string(OrEmpty(from.name)),
                      .deterministic = from.deterministic,
                      .any_traits = from.any_traits};
  if (from.workspace_bytes) read.workspace_bytes = from.workspace_bytes;
  PLANREG_ASSIGN(const auto parameters,
                 ReadArray(from.parameters, from.parameter_count, "parameters"));
  for (const planreg_parameter& parameter : parameters) {
    PLANREG_REQUIRE(parameter.name);
    read.parameters.emplace_back(parameter.name, parameter.value);
  }
  PLANREG_ASSIGN(const auto typed,
                 ReadArray(from.typed_parameters, from.typed_parameter_count, "typed_parameters"));
  for (const planreg_typed_parameter& given : typed) {
    PLANREG_ASSIGN(const TypedParameter parameter, ReadTypedParameter(given));
    read.typed_parameters.emplace_back(parameter.name, internal::ToOwned(parameter.value));
  }
  PLANREG_ASSIGN(const auto payload,
                 ReadArray(static_cast<const char*>(from.payload), from.payload_size, "payload"));
  read.payload.assign(payload.begin(), payload.end());
  PLANREG_ASSIGN(const auto reqs, ReadArray(from.reqs, from.req_count, "reqs"));
  for (const char* req : reqs) {
    if (!req) return NullArgument(fmt::format("reqs[{}]", read.reqs.size()));
    read.reqs.emplace_back(req);
  }
  PLANREG_ASSIGN(read.stated_cost.values,
                 ReadFormula(from.cost_values, from.cost_value_count, "cost_values"));
  PLANREG_ASSIGN(read.stated_cost.terms_ns,
                 ReadFormula(from.cost_terms_ns, from.cost_term_count, "cost_terms_ns"));
  return read;
}

}  // namespace
}  // namespace planreg::c

using namespace planreg;
using namespace planreg::c;

planreg_status planreg_writer_create(planreg_writer** writer, planreg_error** error) {
  return Produce(writer, "writer", error, [] { return Result(new planreg_writer); });
}

planreg_status planreg_writer_open(const char* path, planreg_writer** writer,
                                   planreg_error** error) {
  return Produce(writer, "writer", error, [&]() -> Result<planreg_writer*> {
    PLANREG_REQUIRE(path);
    PLANREG_ASSIGN(Writer opened, Writer::Open(path));
    return new planreg_writer{std::move(opened)};
  });
}

planreg_status planreg_writer_edit(const char* path, planreg_writer** writer,
                                   planreg_error** error) {
  return Produce(writer, "writer", error, [&]() -> Result<planreg_writer*> {
    PLANREG_REQUIRE(path);
    PLANREG_ASSIGN(Writer opened, Writer::Edit(path));
    return new planreg_writer{std::move(opened)};
  });
}

void planreg_writer_destroy(planreg_writer* writer) { delete writer; }

planreg_status planreg_writer_add_device(planreg_writer* writer, const planreg_device* device,
                                         planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(device);
    PLANREG_ASSIGN(const DeviceInfo read, ReadDevice(device));
    return target.AddDevice(read);
  });
}

planreg_status planreg_writer_add_kernel(planreg_writer* writer, const char* device,
                                         const planreg_kernel* kernel, planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(device);
    PLANREG_REQUIRE(kernel);
    planreg_kernel from = PLANREG_KERNEL_INIT;
    PLANREG_TRY(ReadStruct(kernel, "kernel", &from));
    PLANREG_ASSIGN(const ExternalKernel read, ReadKernel(from));
    if (!from.like) return target.AddKernel(device, read);
    PLANREG_TRY(CheckFilled(from.like));
    return target.AddKernel(device, read, *from.like->value);
  });
}

planreg_status planreg_writer_add_timing(planreg_writer* writer, const char* device,
                                         const char* kernel, const planreg_problem* problem,
                                         const planreg_timing* timing, planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_TRY(CheckSubject(device, kernel, problem));
    PLANREG_REQUIRE(timing);
    planreg_timing from = PLANREG_TIMING_INIT;
    PLANREG_TRY(ReadStruct(timing, "timing", &from));
    return target.AddTiming(device, kernel, *problem->value,
                            {.time_ns = from.time_ns,
                             .spread = from.spread,
                             .is_exact = from.is_exact,
                             .programs = from.programs});
  });
}

planreg_status planreg_writer_add_failure(planreg_writer* writer, const char* device,
                                          const char* kernel, const planreg_problem* problem,
                                          planreg_failure_kind failure, const char* message,
                                          planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_TRY(CheckSubject(device, kernel, problem));
    Failure kind{};
    PLANREG_TRY(ReadEnum(failure, Failure::kCutShort, "failure", &kind));
    return target.AddFailure(device, kernel, *problem->value, kind, OrEmpty(message));
  });
}

planreg_status planreg_writer_add_local_failure(planreg_writer* writer, const char* device,
                                                const char* kernel, const planreg_problem* problem,
                                                const char* message, planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_TRY(CheckSubject(device, kernel, problem));
    return target.AddLocalFailure(device, kernel, *problem->value, OrEmpty(message));
  });
}

planreg_status planreg_writer_set_pin(planreg_writer* writer, const char* device,
                                      const char* kernel, const planreg_problem* problem,
                                      const planreg_range* ranges, size_t range_count,
                                      planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_TRY(CheckSubject(device, kernel, problem));
    std::vector<Range> read;
    PLANREG_TRY(AppendRanges(ranges, range_count, &read));
    return target.SetPin(device, kernel, *problem->value, read);
  });
}

planreg_status planreg_writer_set_note(planreg_writer* writer, const char* device,
                                       const char* operation, const char* text,
                                       planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(device);
    PLANREG_REQUIRE(operation);
    PLANREG_REQUIRE(text);
    return target.SetNote(device, operation, text);
  });
}

planreg_status planreg_writer_remove_operation(planreg_writer* writer, const char* device,
                                               const char* operation, planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(device);
    PLANREG_REQUIRE(operation);
    target.RemoveOperation(device, operation);
    return {};
  });
}

planreg_status planreg_writer_merge(planreg_writer* writer, const planreg_writer* other,
                                    planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(other);
    if (other == writer) return {};
    PLANREG_TRY(CheckWhole(*other));
    return target.Merge(other->value);
  });
}

planreg_status planreg_writer_update(planreg_writer* writer, const planreg_writer* newer,
                                     bool replace, size_t* lower_kept, planreg_error** error) {
  if (lower_kept) *lower_kept = 0;
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(newer);
    if (newer == writer) return {};
    PLANREG_TRY(CheckWhole(*newer));
    PLANREG_ASSIGN(const UpdateSummary summary, target.Update(newer->value, {.replace = replace}));
    if (lower_kept) *lower_kept = summary.lower_kept;
    return {};
  });
}

planreg_status planreg_writer_fit(planreg_writer* writer, const planreg_fit_options* options,
                                  planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    planreg_fit_options from = PLANREG_FIT_OPTIONS_INIT;
    PLANREG_TRY(ReadStruct(options, "options", &from));
    FitOptions read{.with_residual = from.with_residual,
                    .everything = from.everything,
                    .max_kernels = from.max_kernels};
    PLANREG_TRY(ReadEnum(from.pruning, Pruning::kFewest, "pruning", &read.pruning));
    target.Fit(read);
    return {};
  });
}

planreg_status planreg_writer_to_registry(planreg_writer* writer, planreg_registry** registry,
                                          planreg_error** error) {
  if (registry) *registry = nullptr;
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(registry);
    PLANREG_ASSIGN(*registry, CreateRegistryHandle(target.ToRegistry()));
    return {};
  });
}

planreg_status planreg_writer_publish(planreg_writer* writer, const char* path,
                                      planreg_error** error) {
  return ChangeWriter(writer, error, [&](Writer& target) -> Status {
    PLANREG_REQUIRE(path);
    return target.Publish(path);
  });
}
