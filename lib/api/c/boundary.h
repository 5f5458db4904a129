// What every function of the C interface needs to cross between the two languages.
#pragma once

#include <cstring>
#include <exception>
#include <span>
#include <vector>

#include "lib/base/error.h"
#include "planreg/device.h"
#include "planreg/planreg.h"
#include "planreg/problem.h"
#include "planreg/query.h"
#include "planreg/registry.h"

struct planreg_problem {
  planreg::Result<planreg::Problem> value = planreg::Status();  // Empty unless ok().
};

#define PLANREG_REQUIRE(pointer) \
  if (!(pointer)) return ::planreg::c::NullArgument(#pointer)

namespace planreg::c {

Status NullArgument(std::string_view name);

// These two fill in `error`, if it is given, and return the code.
planreg_status Report(const Status& failure, planreg_error** error) noexcept;
planreg_status Report(const std::exception& exception, planreg_error** error) noexcept;

// Runs a body that returns a Status, and lets no exception out.
template <typename Body>
planreg_status Guard(planreg_error** error, const Body& body) noexcept {
  if (error) *error = nullptr;
  try {
    const Status status = body();
    return status.ok() ? PLANREG_OK : Report(status, error);
  } catch (const std::exception& exception) {
    return Report(exception, error);
  }
}

// The same for a body that makes something, and returns a Result with a pointer to it.
template <typename T, typename Body>
planreg_status Produce(T** output, const char* name, planreg_error** error,
                       const Body& body) noexcept {
  return Guard(error, [&]() -> Status {
    if (!output) return NullArgument(name);
    *output = nullptr;
    PLANREG_ASSIGN(*output, body());
    return {};
  });
}

// For planreg_text_destroy.
Result<char*> CopyText(std::string_view text);

inline std::string_view OrEmpty(const char* text) { return text ? text : ""; }

// Every name in a selection or a plan views a whole literal, std::string or stored string, and each
// of those ends in a NUL.
inline const char* Terminated(std::string_view whole) { return whole.empty() ? "" : whole.data(); }

template <typename T>
const T* ItemAt(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

template <typename T>
Result<std::span<const T>> ReadArray(const T* items, size_t count, std::string_view name) {
  if (!items && count > 0) return NullArgument(name);
  return std::span(items, count);
}

Status BadStructSize(std::string_view name, size_t given, size_t known);

// Copies the fields that the caller's version of a struct has over `fields`, which starts with the
// defaults. A field that is added later must start at or after the earlier sizeof, not in padding.
template <typename T>
Status ReadStruct(const T* given, std::string_view name, T* fields) {
  if (!given) return {};
  const size_t size = given->struct_size;
  if (size == 0 || size % alignof(T) != 0 || size > sizeof(T)) [[unlikely]] {
    return BadStructSize(name, size, sizeof(T));
  }
  std::memcpy(fields, given, size);
  return {};
}

// The same for the hot path, where a struct of this version is read in place.
template <typename T>
class StructView {
 public:
  Status Read(const T* given, std::string_view name, const T& defaults) {
    view_ = given;
    if (given->struct_size == sizeof(T)) [[likely]] {
      return {};
    }
    view_ = &(copy_ = defaults);
    return ReadStruct(given, name, &copy_);
  }

  const T& operator*() const { return *view_; }

 private:
  const T* view_;
  T copy_;
};

Status BadEnum(std::string_view name, int32_t value);

// Narrowing alone would turn 257 into a valid value.
template <typename Enum>
Status ReadEnum(int32_t value, Enum last, std::string_view name, Enum* result) {
  if (value < 0 || value > static_cast<int32_t>(last)) [[unlikely]] {
    return BadEnum(name, value);
  }
  *result = static_cast<Enum>(value);
  return {};
}

// Whether a constant of the C interface has the value of its C++ enumerator.
template <typename Enum>
constexpr bool Mirrors(int constant, Enum enumerator) {
  return constant == static_cast<int>(enumerator);
}

Status CheckFilled(const planreg_problem* problem);
// A null `given` is a device of which nothing is known.
Result<DeviceInfo> ReadDevice(const planreg_device* given);
Status AppendRanges(const planreg_range* given, size_t count, std::vector<Range>* ranges);
// Each result views the texts of its argument.
Result<TypedParameter> ReadTypedParameter(const planreg_typed_parameter& parameter);
planreg_typed_parameter ViewTypedParameter(const TypedParameter& parameter);
Result<planreg_registry*> CreateRegistryHandle(Result<Registry> registry);

}  // namespace planreg::c
