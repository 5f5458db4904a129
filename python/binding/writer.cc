#include "python/binding/module.h"

namespace planreg::python {
namespace {

using Text = std::string_view;

void AddKernel(Writer& writer, Text device, std::string name, ParameterFields parameters,
               const nb::bytes& payload, std::vector<std::string> reqs, std::string workspace_bytes,
               bool deterministic, bool any_traits) {
  ExternalKernel kernel = {.name = std::move(name),
                           .payload = {payload.c_str(), payload.size()},
                           .reqs = std::move(reqs),
                           .workspace_bytes = std::move(workspace_bytes),
                           .deterministic = deterministic,
                           .any_traits = any_traits};
  kernel.typed_parameters = std::move(parameters);
  Check(writer.AddKernel(device, kernel));
}

void AddTiming(Writer& writer, Text device, Text kernel, const Problem& problem, double time_ns,
               int64_t programs, double spread, bool is_exact) {
  Check(writer.AddTiming(device, kernel, problem, {time_ns, spread, is_exact, programs}));
}

// A failure of no kind is a local one.
void AddFailure(Writer& writer, Text device, Text kernel, const Problem& problem,
                std::optional<uint8_t> kind, Text message) {
  Check(kind ? writer.AddFailure(device, kernel, problem, static_cast<Failure>(*kind), message)
             : writer.AddLocalFailure(device, kernel, problem, message));
}

nb::list Results(const Writer& writer, Text device, Text operation) {
  nb::list kernels;
  for (const StoredKernel& kernel : writer.Results(device, operation)) {
    nb::list results;
    for (const StoredResult& one : kernel.results) {
      results.append(nb::make_tuple(one.problem, one.timing.time_ns, one.timing.programs,
                                    one.failure, one.rejects));
    }
    kernels.append(nb::make_tuple(kernel.name, ToDict(kernel.parameters), results));
  }
  return kernels;
}

nb::list Summarize(const Writer& writer) {
  const auto known = [](double share) { return share < 0 ? nb::none() : nb::cast(share); };
  nb::list rows;
  for (const FitSummary& one : writer.Summarize()) {
    rows.append(nb::make_tuple(one.device, one.operation, one.bucket, one.problems, one.kernels,
                               one.active, known(one.pick_share), known(one.worst_pick_share)));
  }
  return rows;
}

}  // namespace

void BindWriter(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<Writer>(module, "Writer")
      .def_static(
          "start",
          [](const std::optional<Path>& path) {
            return path ? Take(Writer::Edit(*path), true) : Writer();
          },
          nb::arg("path").none(), WithoutGil())
      .def(
          "add_device",
          [](Writer& self, const DeviceFields& device) { Check(self.AddDevice(ToDevice(device))); })
      .def("add_kernel", &AddKernel)
      .def("add_timing", &AddTiming)
      .def("add_failure", &AddFailure, nb::arg("device"), nb::arg("kernel"), nb::arg("problem"),
           nb::arg("kind").none(), nb::arg("message"))
      .def("pin",
           [](Writer& self, Text device, Text kernel, const Problem& problem,
              const RangeFields& ranges) {
             Check(self.SetPin(device, kernel, problem, ToRanges(ranges)));
           })
      .def("set_note", [](Writer& self, Text device, Text operation,
                          Text text) { Check(self.SetNote(device, operation, text)); })
      .def("note", &Writer::Note)
      .def("results", &Results)
      .def("remove_operation", &Writer::RemoveOperation)
      .def(
          "update",
          [](Writer& self, const Writer& newer, bool replace) {
            Check(self.Update(newer, {.replace = replace}).status());
          },
          WithoutGil())
      .def(
          "fit",
          [](Writer& self, uint8_t pruning, size_t max_kernels, bool with_residual) {
            self.Fit({.pruning = static_cast<Pruning>(pruning),
                      .with_residual = with_residual,
                      .max_kernels = max_kernels});
          },
          WithoutGil())
      .def("summarize", &Summarize)
      .def(
          "to_registry", [](Writer& self) { return Take(self.ToRegistry()); }, WithoutGil())
      .def(
          "publish", [](Writer& self, const Path& path) { Check(self.Publish(path), true); },
          WithoutGil());
}

}  // namespace planreg::python
