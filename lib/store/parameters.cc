#include "lib/store/parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lib/problem/words.h"

namespace planreg {

struct ConfigurationAccess {
  static Configuration Create(const internal::Family& family,
                              const schema::Descriptor& descriptor) {
    Configuration configuration;
    configuration.family_ = &family;
    configuration.descriptor_ = &descriptor;
    return configuration;
  }
};

namespace internal {
namespace {

// A family may have names that differ only in case, so the exact one wins.
template <typename List>
std::optional<ParameterValue> FindParameter(const List& list, std::string_view name) {
  std::optional<ParameterValue> found;
  for (const TypedParameter parameter : list) {
    if (parameter.name == name) return parameter.value;
    if (AreSameInAnyCase(parameter.name, name)) found = parameter.value;
  }
  return found;
}

ParameterValue StoredValue(schema::ValueType type, int64_t integer, double real,
                           std::string_view text) {
  if (type == schema::ValueType::Integer) return integer;
  if (type == schema::ValueType::Float) return real;
  if (type == schema::ValueType::Boolean) return integer != 0;
  return text;
}

// It holds every int64_t and every double exactly.
std::optional<long double> AsNumber(const ParameterValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? 1 : 0;
  const std::string_view text = std::get<std::string_view>(value);
  if (AreSameInAnyCase(text, "true")) return 1;
  if (AreSameInAnyCase(text, "false")) return 0;
  if (const std::optional<int64_t> integer = ToInteger(text)) return *integer;
  return ToDouble(text);
}

bool IsPlainNumber(const TypedParameter& parameter) {
  return std::holds_alternative<int64_t>(parameter.value) ||
         std::holds_alternative<double>(parameter.value);
}

bool AgreesWith(std::span<const TypedParameter> list, std::span<const TypedParameter> other) {
  return std::all_of(list.begin(), list.end(), [&](const TypedParameter& parameter) {
    const std::optional<ParameterValue> value = FindParameter(other, parameter.name);
    return value ? ValuesMatch(parameter.value, *value)
                 : !IsPlainNumber(parameter) &&
                       std::all_of(other.begin(), other.end(), IsPlainNumber);
  });
}

}  // namespace

Configuration ConfigurationOf(const Family& family, const schema::Descriptor& descriptor) {
  return ConfigurationAccess::Create(family, descriptor);
}

std::vector<TypedParameter> ParametersOf(const Family& family,
                                         const schema::Descriptor& descriptor) {
  const Configuration configuration = ConfigurationOf(family, descriptor);
  std::vector<TypedParameter> list(configuration.size());
  for (size_t i = 0; i < list.size(); ++i) list[i] = configuration[i];
  return list;
}

std::vector<TypedParameter> ParametersOf(const Family& family,
                                         const schema::DescriptorT& descriptor) {
  std::vector<TypedParameter> list;
  list.reserve(std::max(descriptor.typed_parameters.size(), descriptor.parameters.size()));
  for (const auto& stored : descriptor.typed_parameters) {
    list.push_back(
        {stored->name, StoredValue(stored->type, stored->integer, stored->real, stored->text)});
  }
  for (size_t i = 0; i < descriptor.parameters.size() && descriptor.typed_parameters.empty(); ++i)
    list.push_back({family.record.parameters[i], ValueOfNumber(descriptor.parameters[i])});
  return list;
}

ParameterValue ValueOfNumber(double number) {
  if (number == std::floor(number) && std::abs(number) < kIntegerLimit)
    return static_cast<int64_t>(number);
  return number;
}

bool ValuesMatch(const ParameterValue& a, const ParameterValue& b) {
  if (a.index() == b.index()) return a == b;
  const std::optional<long double> number = AsNumber(a);
  return number && number == AsNumber(b);
}

bool AreSameParameters(std::span<const TypedParameter> a, std::span<const TypedParameter> b) {
  return AgreesWith(a, b) && AgreesWith(b, a);
}

}  // namespace internal

std::string ToString(const ParameterValue& value) {
  std::string text = std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return std::holds_alternative<double>(value) && looks_whole ? text + ".0" : text;
}

size_t Configuration::size() const {
  if (!descriptor_) return 0;
  const size_t typed_count = internal::Items(descriptor_->typed_parameters()).size();
  return typed_count > 0 ? typed_count : family_->record.parameters.size();
}

TypedParameter Configuration::operator[](size_t index) const {
  const auto& typed = internal::Items(descriptor_->typed_parameters());
  if (typed.size() == 0) {
    return {family_->record.parameters[index],
            internal::ValueOfNumber(internal::Span(descriptor_->parameters())[index])};
  }
  const schema::TypedParameter& stored = *typed.Get(index);
  return {internal::View(stored.name()),
          internal::StoredValue(stored.type(), stored.integer(), stored.real(),
                                internal::View(stored.text()))};
}

std::optional<ParameterValue> Configuration::Find(std::string_view name) const {
  return internal::FindParameter(*this, name);
}

std::span<const std::byte> Configuration::payload() const {
  if (!descriptor_) return {};
  return std::as_bytes(internal::Span(descriptor_->payload()));
}

}  // namespace planreg
