// Reading FlatBuffers fields, where an empty string or vector is a null pointer.
#pragma once

#include <span>
#include <string_view>

#include "lib/problem/normal.h"
#include "planreg/device.h"
#include "schema/registry_generated.h"

namespace planreg::internal {

inline std::string_view View(const flatbuffers::String* text) {
  return text ? std::string_view(text->c_str(), text->size()) : std::string_view();
}

// A vector of numbers.
template <typename T>
std::span<const T> Span(const flatbuffers::Vector<T>* items) {
  return items ? std::span<const T>(items->data(), items->size()) : std::span<const T>();
}

// A vector of structs.
template <typename T>
std::span<const T> Span(const flatbuffers::Vector<const T*>* items) {
  if (!items) return {};
  return {reinterpret_cast<const T*>(items->Data()), items->size()};
}

// A vector of tables or strings.
template <typename T>
const flatbuffers::Vector<flatbuffers::Offset<T>>& Items(
    const flatbuffers::Vector<flatbuffers::Offset<T>>* items) {
  static constexpr uint32_t kEmpty[2] = {};
  return items ? *items
               : *reinterpret_cast<const flatbuffers::Vector<flatbuffers::Offset<T>>*>(kEmpty);
}

// The verifier checks only the 4-byte alignment of a vector's length.
template <typename T>
bool IsAligned(const flatbuffers::Vector<T>* items) {
  return !items || items->size() == 0 || reinterpret_cast<uintptr_t>(items->Data()) % 8 == 0;
}

inline bool IsAligned(const schema::Program* program) {
  if (!program) return true;
  for (const schema::Curve* curve : Items(program->tables())) {
    if (!IsAligned(curve->x()) || !IsAligned(curve->y())) return false;
  }
  return IsAligned(program->constants());
}

inline std::string_view AsText(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Requirements RequirementsOf(const schema::BucketName& name) {
  return {View(name.signature()), static_cast<Direction>(name.direction()), name.a_bits(),
          name.b_bits()};
}

inline Requirements RequirementsOf(const schema::BucketNameT& name) {
  return {name.signature, static_cast<Direction>(name.direction), name.a_bits, name.b_bits};
}

inline DeviceInfo ToDeviceInfo(const schema::DeviceT& device) {
  Calibration calibration;
  for (const auto& fact : device.calibration) calibration[fact->name] = fact->value;
  return {device.name,
          device.vendor,
          device.driver,
          device.is_gpu,
          device.compute_units,
          device.max_threads,
          device.max_local_bytes,
          device.max_buffer_bytes,
          device.launch_ns,
          device.compute_capability,
          std::move(calibration)};
}

}  // namespace planreg::internal
