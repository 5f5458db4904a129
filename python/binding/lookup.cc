#include <algorithm>

#include "planreg/selector.h"
#include "python/binding/module.h"

namespace planreg::python {
namespace {

constexpr size_t kMaxKernels = 1 << 14;  // More than a bucket holds.

using BanFields = std::vector<std::pair<std::string, RangeFields>>;

// A query with all that it points to.
class OwnedQuery {
 public:
  OwnedQuery(std::string kernel, ParameterFields parameters, BanFields bans,
             uint64_t max_workspace_bytes, bool deterministic, bool constant_weights,
             bool model_only, bool refuse_extrapolated, uint8_t scope)
      : kernel_(std::move(kernel)),
        parameter_fields_(std::move(parameters)),
        ban_fields_(std::move(bans)) {
    for (const auto& [name, value] : parameter_fields_) {
      parameters_.push_back(
          {name, std::visit([](const auto& one) -> ParameterValue { return one; }, value)});
    }
    for (const auto& [name, where] : ban_fields_) {
      bans_.push_back({name, ranges_.emplace_back(ToRanges(where))});
    }
    query_.kernel = kernel_;
    query_.typed_parameters = parameters_;
    query_.bans = bans_;
    query_.max_workspace_bytes = max_workspace_bytes;
    query_.deterministic = deterministic;
    query_.constant_weights = constant_weights;
    query_.model_only = model_only;
    query_.refuse_extrapolated = refuse_extrapolated;
    query_.scope = static_cast<Scope>(scope);
  }
  OwnedQuery(const OwnedQuery&) = delete;
  OwnedQuery& operator=(const OwnedQuery&) = delete;

  static Query View(const OwnedQuery* owned) { return owned ? owned->query_ : Query(); }

 private:
  std::string kernel_;
  ParameterFields parameter_fields_;
  BanFields ban_fields_;
  std::vector<TypedParameter> parameters_;
  std::vector<std::vector<Range>> ranges_;
  std::vector<Ban> bans_;
  Query query_;
};

nb::list NamesOf(const std::vector<Candidate>& candidates, size_t count) {
  nb::list names;
  for (size_t i = 0; i < count; ++i) names.append(candidates[i].kernel);
  return names;
}

nb::tuple Select(const Selector& selector, const Problem& problem, size_t count,
                 const OwnedQuery* query) {
  std::vector<Candidate> candidates(std::min(count, kMaxKernels));
  const Selection selection = selector.Select(problem, candidates, OwnedQuery::View(query));
  nb::list rows;
  for (const Candidate& one : std::span(candidates).first(selection.count)) {
    const Configuration configuration = selector.ConfigurationOf(problem, one);
    const std::span payload = configuration.payload();
    rows.append(nb::make_tuple(one.kernel, ToDict(configuration), one.time_ns, ToString(one.source),
                               one.workspace_bytes, nb::bytes(payload.data(), payload.size())));
  }
  return nb::make_tuple(rows, selection.ignored.any());
}

nb::list SelectNames(const Selector& selector, const Problem& problem, size_t count,
                     const OwnedQuery* query) {
  std::vector<Candidate> candidates(std::min(count, kMaxKernels));
  return NamesOf(candidates, selector.Select(problem, candidates, OwnedQuery::View(query)).count);
}

nb::tuple Advise(const Selector& selector, const Problem& problem, size_t count,
                 const OwnedQuery* query) {
  std::vector<Candidate> candidates(std::min(count, kMaxKernels));
  const Advice advice = selector.Advise(problem, candidates, OwnedQuery::View(query));
  return nb::make_tuple(NamesOf(candidates, advice.selection.count), advice.expected_loss,
                        advice.is_sure);
}

nb::tuple Explain(const Selector& selector, const Problem& problem, const OwnedQuery* query) {
  const Explanation explanation = selector.Explain(problem, OwnedQuery::View(query));
  nb::list rows;
  for (const KernelExplanation& one : explanation.kernels) {
    rows.append(nb::make_tuple(one.kernel, one.family, one.state, ToDict(one.configuration),
                               one.obstacle, one.modelled_ns, one.measured_ns, ToDict(one.terms_ns),
                               ToDict(one.facts)));
  }
  return nb::make_tuple(rows, explanation.notes, explanation.reason);
}

void CreateSelector(Selector* self, const std::vector<Registry>& layers, const DeviceFields& device,
                    bool allow_nearest_device, uint8_t stale_policy, bool price_launches,
                    size_t cache_bytes, size_t miss_log_capacity,
                    std::vector<std::string> operations) {
  SelectorOptions options = {
      ToDevice(device), allow_nearest_device, static_cast<StalePolicy>(stale_policy),
      price_launches,   cache_bytes,          miss_log_capacity};
  options.operations = std::move(operations);
  new (self) Selector(Take(Selector::Create(layers, options)));
}

}  // namespace

void BindLookup(nb::module_& module) {
  module.attr("MAX_KERNELS") = kMaxKernels;

  nb::class_<Registry>(module, "Registry")
      .def_static(
          "open",
          [](const std::filesystem::path& path) { return Take(Registry::Open(path), true); },
          WithoutGil())
      .def("devices",
           [](const Registry& self) {
             nb::list devices;
             for (const DeviceInfo& device : self.devices()) devices.append(FieldsOf(device));
             return devices;
           })
      .def("notes", [](const Registry& self) {
        nb::list notes;
        for (const OperationNote& note : self.notes()) {
          notes.append(nb::make_tuple(note.device, note.operation, note.text));
        }
        return notes;
      });

  nb::class_<OwnedQuery>(module, "Query")
      .def(nb::init<std::string, ParameterFields, BanFields, uint64_t, bool, bool, bool, bool,
                    uint8_t>());

  const auto problem = nb::arg("problem");
  const auto count = nb::arg("count");
  const auto query = nb::arg("query").none();
  nb::class_<Selector>(module, "Selector")
      .def("__init__", &CreateSelector, WithoutGil())
      .def("select", &Select, problem, count, query)
      .def("names", &SelectNames, problem, count, query)
      .def("advise", &Advise, problem, count, query)
      .def("explain", &Explain, problem, query)
      .def("miss_log", &Selector::MissLog)
      .def("device", [](const Selector& self) { return FieldsOf(self.device()); })
      .def("is_nearest_device", &Selector::is_nearest_device)
      .def("staleness", &Selector::staleness);
}

}  // namespace planreg::python
