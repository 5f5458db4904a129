#include "importer/operations/tensors/storage.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "importer/operations/tensors/npy.h"
#include "importer/operations/tensors/rounding.h"
#include "tests/importer/operations/check_support.h"

namespace planreg::importer {
namespace {

Layout Tag(std::string_view tag) { return testing::Value(Layout::Parse(tag)); }

// The bytes of a u8 tensor that counts from 1.
std::vector<int> PackedCount(const std::vector<int64_t>& dims, Layout layout, size_t bytes,
                             const Extents& strides = {}) {
  HostTensor tensor = {"t", DataType::kU8, dims, std::vector<float>(ElementCount(dims))};
  std::iota(tensor.values.begin(), tensor.values.end(), 1.0f);
  std::vector<int> packed;
  for (const std::byte b : Pack(tensor, {DataType::kU8, layout, strides, bytes})) {
    packed.push_back(std::to_integer<int>(b));
  }
  return packed;
}

TEST_CASE("Pack puts elements where the tag says") {
  using Bytes = std::vector<int>;
  CHECK(PackedCount({3}, Layout::Plain(), 3) == Bytes{1, 2, 3});
  CHECK(PackedCount({2, 3}, Tag("ba"), 6) == Bytes{1, 4, 2, 5, 3, 6});
  CHECK(PackedCount({1, 2, 2, 2}, Tag("axb"), 8) == Bytes{1, 5, 2, 6, 3, 7, 4, 8});
  CHECK(PackedCount({1, 2, 2, 2}, Tag("axcb"), 8) == Bytes{1, 5, 3, 7, 2, 6, 4, 8});
  CHECK(PackedCount({1, 3, 2}, Tag("aBx2b"), 8) == Bytes{1, 3, 2, 4, 5, 0, 6, 0});
  CHECK(PackedCount({2, 3}, Tag("AB2b2a2b"), 8) == Bytes{1, 2, 4, 5, 3, 0, 6, 0});
  CHECK(PackedCount({2, 2}, Layout::Plain(), 6, {1, 3}) == Bytes{1, 3, 251, 2, 4, 251});
  CHECK(PackedCount({0, 2}, Tag("aB2b"), 1) == Bytes{251});
  CHECK(PackedCount({2, 3}, Layout::Plain(), 5).empty());
}

TEST_CASE("random tensors of every type survive packing") {
  using enum DataType;
  for (const auto& [type, size] :
       {std::pair{kF32, 4}, {kF16, 2}, {kBf16, 2}, {kS8, 1}, {kU8, 1}, {kS32, 4}}) {
    HostTensor tensor = {"src", type, {3, 37, 2, 41}};
    FillRandom(&tensor, 9);
    HostTensor other = tensor;
    FillRandom(&other, 10);
    CHECK(other.values != tensor.values);
    FillRandom(&other, 9);
    CHECK(other.values == tensor.values);
    CHECK(std::ranges::count(tensor.values, 0.0f) == 0);
    for (const auto& [tag, elements] :
         {std::pair{"abx", 3 * 37}, {"xba", 3 * 37}, {"ABx4b2a4b", 4 * 48}}) {
      const Storage storage = {type, Tag(tag), {}, size_t{2} * 41 * elements * size};
      CHECK(testing::Value(Unpack("src", tensor.dims, storage, Pack(tensor, storage))).values ==
            tensor.values);
    }
    const Storage one = {type, Layout::Plain(), {}, static_cast<size_t>(size)};
    const float poison = testing::Value(Unpack("dst", {1}, one, Poisoned(one))).values[0];
    CHECK((IsInteger(type) ? poison > 100 : std::isnan(poison)));
  }
}

TEST_CASE("Unpack notices writes outside the tensor") {
  const HostTensor tensor = {"dst", DataType::kF32, {2, 3}, {1, 2, 3, 4, 5, 6}};
  const auto unpack_with = [&](const Storage& storage, float stray) {
    std::vector<std::byte> bytes = Pack(tensor, storage);
    testing::RequireOk(Unpack("dst", tensor.dims, storage, bytes).status());
    std::memcpy(&bytes[3 * sizeof stray], &stray, sizeof stray);
    return Unpack("dst", tensor.dims, storage, bytes).status();
  };
  const Storage blocked = {DataType::kF32, Tag("aB4b"), {}, 32};
  const Storage strided = {DataType::kF32, Layout::Plain(), {4, 1}, 28};
  testing::RequireOk(unpack_with(blocked, -0.0f));
  testing::CheckError(unpack_with(blocked, NAN), StatusCode::kInvalidArgument,
                      "padding at offset 3");
  testing::CheckError(unpack_with(strided, 0), StatusCode::kInvalidArgument, "gap at offset 3");
  testing::CheckError(Unpack("dst", {2, 3}, blocked, std::vector<std::byte>(28)).status(),
                      StatusCode::kInvalidArgument, "needs 8");
  testing::CheckError(Unpack("dst", {1}, {.type = DataType::kF64}, {}).status(),
                      StatusCode::kUnsupported, "f64");
}

TEST_CASE("conversions round to the nearest even value") {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float low = F16ToFloat(bits);
    const float tie = (low + F16ToFloat(bits + 1)) / 2;
    if (FloatToF16(-low) != (bits | 0x8000) || FloatToF16(tie) != bits + bits % 2 ||
        FloatToF16(std::nextafter(tie, 0.0f)) != bits ||
        FloatToF16(std::nextafter(tie, 1e9f)) != bits + 1) {
      FAIL("f16 " << bits);
    }
  }
  CHECK(F16ToFloat(0x0001) == 0x1p-24f);
  CHECK(F16ToFloat(0x7bff) == 65504);
  CHECK(std::isinf(RoundToType(DataType::kF16, 65520)));
  CHECK(RoundToType(DataType::kBf16, 257) == 256);
  CHECK(RoundToType(DataType::kBf16, 259) == 260);
  CHECK(RoundToType(DataType::kS8, -2.5f) == -2);
  CHECK(RoundToType(DataType::kU8, -1) == 0);
  CHECK(FloatToInteger<int32_t>(3e9f) == 0x7fffffff);
}

TEST_CASE("WriteNpy writes NumPy's format") {
  const testing::TempFolder folder;
  const HostTensor tensor = {"bia", DataType::kF16, {2}, {1, -2}};
  testing::RequireOk(WriteNpy(folder / "bia.npy", tensor));
  const std::string file = testing::ReadFile(folder / "bia.npy");
  using namespace std::string_literals;
  CHECK(file.starts_with(
      "\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, 'shape': (2, )}"s));
  CHECK(file.substr(127) == "\n\0\0\x80\x3f\0\0\0\xc0"s);
  CHECK_FALSE(WriteNpy(folder / "absent/bia.npy", tensor).ok());
}

}  // namespace
}  // namespace planreg::importer
