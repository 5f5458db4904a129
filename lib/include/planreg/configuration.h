// A kernel's parameters as they were given, with the case of their names and their types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace planreg {

namespace internal {
struct Family;
}
namespace schema {
struct Descriptor;
}

using ParameterValue = std::variant<int64_t, double, bool, std::string_view>;

// Such as 64, 0.5, 2.0, true or tf32.
std::string ToString(const ParameterValue& value);

struct TypedParameter {
  std::string_view name = {};
  ParameterValue value = {};
};

// The parameters and the payload of one kernel. It is a view that lives as long as the selector,
// and allocates nothing. A family's parameters are in its manifest's order, and others by name.
class Configuration {
 public:
  class Iterator {
   public:
    using value_type = TypedParameter;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const Configuration* list, size_t index) : list_(list), index_(index) {}
    TypedParameter operator*() const { return (*list_)[index_]; }
    Iterator& operator++() { return *this = {list_, index_ + 1}; }
    Iterator operator++(int) { return {list_, index_++}; }
    friend bool operator==(const Iterator&, const Iterator&) = default;

   private:
    const Configuration* list_ = nullptr;
    size_t index_ = 0;
  };

  size_t size() const;
  TypedParameter operator[](size_t index) const;
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  // The name may be in any case.
  std::optional<ParameterValue> Find(std::string_view name) const;

  // The bytes stored with a kernel of another API.
  std::span<const std::byte> payload() const;

 private:
  friend struct ConfigurationAccess;

  const internal::Family* family_ = nullptr;
  const schema::Descriptor* descriptor_ = nullptr;
};

}  // namespace planreg
