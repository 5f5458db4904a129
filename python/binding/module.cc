// The extension behind the Python package. It hands out copies as tuples, from which the package
// makes its classes. planreg/_core.pyi names the arguments.
#include "python/binding/module.h"

namespace planreg::python {

void Check(const Status& status, bool is_about_file) {
  if (status.ok()) return;
  const nb::gil_scoped_acquire gil;
  const std::string& message = status.message();
  const nb::object error =
      nb::module_::import_("planreg._errors")
          .attr("from_status")(ToString(status.code()),
                               nb::steal(PyUnicode_DecodeFSDefault(message.c_str())),
                               is_about_file);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

DeviceInfo ToDevice(const DeviceFields& fields) {
  DeviceInfo device;
  std::tie(device.name, device.vendor, device.driver, device.is_gpu, device.compute_units,
           device.compute_capability) = fields;
  return device;
}

DeviceFields FieldsOf(const DeviceInfo& device) {
  return {device.name,   device.vendor,        device.driver,
          device.is_gpu, device.compute_units, device.compute_capability};
}

std::vector<Range> ToRanges(const RangeFields& fields) {
  std::vector<Range> ranges;
  ranges.reserve(fields.size());
  for (const auto& [variable, ends] : fields) ranges.push_back({variable, ends.first, ends.second});
  return ranges;
}

}  // namespace planreg::python

NB_MODULE(_core, module) {             // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);  // PyTorch and Triton keep objects past the exit.
  module.attr("__version__") = PLANREG_VERSION;
  planreg::python::BindProblem(module);
  planreg::python::BindLookup(module);
  planreg::python::BindWriter(module);
  planreg::python::BindTorch(module);
}
