#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "planreg/writer.h"

namespace planreg::python {

namespace nb = nanobind;

using DeviceFields = std::tuple<std::string, std::string, std::string, bool, uint64_t, uint64_t>;
using RangeFields = std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>>;
using ParameterFields = std::vector<std::pair<std::string, OwnedParameterValue>>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Raises the package's exception for a failure. The caller need not hold the GIL.
void Check(const Status& status, bool is_about_file = false);

template <typename T>
T Take(Result<T> result, bool is_about_file = false) {
  Check(result.status(), is_about_file);
  return *std::move(result);
}

DeviceInfo ToDevice(const DeviceFields& fields);
DeviceFields FieldsOf(const DeviceInfo& device);
// The result points into `fields`.
std::vector<Range> ToRanges(const RangeFields& fields);

template <typename NamedValues>
nb::dict ToDict(const NamedValues& values) {
  nb::dict dict;
  for (const auto& [name, value] : values) dict[nb::cast(name)] = nb::cast(value);
  return dict;
}

void BindProblem(nb::module_& module);
void BindLookup(nb::module_& module);
void BindWriter(nb::module_& module);
void BindTorch(nb::module_& module);

}  // namespace planreg::python
