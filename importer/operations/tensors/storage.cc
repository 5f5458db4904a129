#include "importer/operations/tensors/storage.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "importer/operations/tensors/element_map.h"
#include "importer/operations/tensors/rounding.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

template <typename Bits>
Bits LoadElement(const std::byte* buffer, int64_t offset) {
  Bits bits;
  std::memcpy(&bits, buffer + offset * sizeof(Bits), sizeof(Bits));
  return bits;
}

template <typename Bits>
void StoreElement(std::byte* buffer, int64_t offset, Bits bits) {
  std::memcpy(buffer + offset * sizeof(Bits), &bits, sizeof(Bits));
}

template <typename Codec>
void PoisonFrom(int64_t first, std::span<std::byte> buffer) {
  const int64_t count = buffer.size() / sizeof(typename Codec::Bits);
  for (int64_t i = first; i < count; ++i) StoreElement(buffer.data(), i, Codec::kPoison);
}

// Looks at whatever in the buffer is not an element of the tensor.
template <typename Codec>
Status CheckFiller(const ElementMap& map, std::span<const std::byte> buffer) {
  using Bits = typename Codec::Bits;
  std::vector<uint8_t> is_element(buffer.size() / sizeof(Bits));
  map.ForEach([flags = is_element.data()](int64_t, int64_t offset) { flags[offset] = 1; });
  for (int64_t offset = 0; offset < std::ssize(is_element); ++offset) {
    if (is_element[offset]) continue;
    const Bits bits = LoadElement<Bits>(buffer.data(), offset);
    if (map.is_blocked() && offset < map.span()) {
      if (Codec::Decode(bits) == 0) continue;
      return internal::Invalid("block padding at offset {} is {}, expected 0", offset,
                               Codec::Decode(bits));
    }
    if (bits != Codec::kPoison) {
      return internal::Invalid("the gap at offset {} was overwritten with {}", offset,
                               Codec::Decode(bits));
    }
  }
  return {};
}

template <typename Codec>
Status DecodeBuffer(const ElementMap& map, std::span<const std::byte> buffer, HostTensor* tensor) {
  using Bits = typename Codec::Bits;
  const int64_t capacity = buffer.size() / sizeof(Bits);
  if (capacity < map.span()) {
    return internal::Invalid("the buffer holds {} elements, and the layout needs {}", capacity,
                             map.span());
  }
  tensor->values.resize(ElementCount(tensor->dims));
  map.ForEach([from = buffer.data(), to = tensor->values.data()](int64_t position, int64_t offset) {
    to[position] = Codec::Decode(LoadElement<Bits>(from, offset));
  });
  return capacity == std::ssize(tensor->values) ? Status() : CheckFiller<Codec>(map, buffer);
}

}  // namespace

bool IsStorable(DataType type) {
  return WithCodec(type, [](auto /*codec*/) {});
}

std::vector<std::byte> Pack(const HostTensor& tensor, const Storage& storage) {
  std::vector<std::byte> buffer;
  const Result<ElementMap> map = ElementMap::Create(tensor.dims, storage);
  if (!map.ok() || std::ssize(tensor.values) != ElementCount(tensor.dims)) return buffer;
  WithCodec(storage.type, [&]<typename Codec>(Codec) {
    if (std::cmp_less(storage.bytes / sizeof(typename Codec::Bits), map->span())) return;
    buffer.resize(storage.bytes);
    PoisonFrom<Codec>(storage.strides == Extents{} ? map->span() : 0, buffer);
    map->ForEach(
        [from = tensor.values.data(), to = buffer.data()](int64_t position, int64_t offset) {
          StoreElement(to, offset, Codec::Encode(from[position]));
        });
  });
  return buffer;
}

std::vector<std::byte> Poisoned(const Storage& storage) {
  std::vector<std::byte> buffer(storage.bytes);
  WithCodec(storage.type, [&]<typename Codec>(Codec) { PoisonFrom<Codec>(0, buffer); });
  return buffer;
}

Result<HostTensor> Unpack(std::string name, std::vector<int64_t> dims, const Storage& storage,
                          std::span<const std::byte> bytes) {
  if (!IsStorable(storage.type)) {
    return internal::Error(StatusCode::kUnsupported, "{}: values of type {} cannot be checked",
                           name, ToString(storage.type));
  }
  PLANREG_ASSIGN(const ElementMap map, internal::At(name, ElementMap::Create(dims, storage)));
  HostTensor tensor{std::move(name), storage.type, std::move(dims)};
  Status status;
  WithCodec(storage.type, [&]<typename Codec>(Codec) {
    status = DecodeBuffer<Codec>(map, bytes.first(std::min(bytes.size(), storage.bytes)), &tensor);
  });
  PLANREG_TRY(internal::At(tensor.name, status));
  return tensor;
}

}  // namespace planreg::importer
