#include "lib/problem/normal.h"
#include "python/binding/module.h"

namespace planreg::python {
namespace {

ProblemKey ToKey(nb::handle name, nb::handle value) {
  ProblemKey key = {.name = nb::cast<std::string_view>(name)};
  const auto refuse = [&] {
    const auto message = nb::str("key {} is {!r}, and must be a 64-bit integer or a label");
    Check({StatusCode::kInvalidArgument, message.format(name, value).c_str()});
  };
  if (nb::isinstance<nb::str>(value)) {
    if (!nb::try_cast(value, key.label) || key.label.empty()) refuse();
  } else if (!PyIndex_Check(value.ptr()) || !nb::try_cast(value, key.size)) {
    refuse();
  }
  return key;
}

nb::dict KeysOf(const Problem& problem) {
  nb::dict keys;
  for (const ProblemKey& key : problem.Keys()) {
    keys[nb::cast(key.name)] = key.label.empty() ? nb::cast(key.size) : nb::cast(key.label);
  }
  return keys;
}

}  // namespace

void BindProblem(nb::module_& module) {
  nb::class_<Problem>(module, "Problem",
                      "An operation with its keys. An integer is a size, and text is a label.")
      .def("__init__",
           [](Problem* self, std::string_view operation, const nb::kwargs& given) {
             std::vector<ProblemKey> keys;
             keys.reserve(given.size());
             for (const auto [name, value] : given) keys.push_back(ToKey(name, value));
             new (self) Problem(Take(Problem::FromKeys(operation, keys, {})));
           })
      .def_static(
          "parse", [](std::string_view text) { return Take(Problem::Parse(text)); },
          nb::arg("text"), "Reads the text that regtool takes, for built-in operations too.")
      .def_prop_ro("operation", &Problem::operation)
      .def_prop_ro("keys", &KeysOf, "Its sizes and labels, under lower-case names.")
      .def("__getitem__",
           [](const Problem& self, const nb::str& name) {
             return KeysOf(self).attr("__getitem__")(name.attr("lower")());
           })
      .def("__eq__", &Problem::SameKey, nb::is_operator())
      .def("__hash__",
           [](const Problem& self) { return static_cast<int64_t>(internal::KeyOf(self).low); })
      .def("__str__", &Problem::ToString)
      .def("__repr__",
           [](const Problem& self) {
             return nb::str("Problem.parse({!r})").format(self.ToString());
           })
      .def("__getstate__", &Problem::ToString)
      .def("__setstate__", [](Problem* self, std::string_view text) {
        new (self) Problem(Take(Problem::Parse(text)));
      });
}

}  // namespace planreg::python
