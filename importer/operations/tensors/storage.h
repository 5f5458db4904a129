// Converts between host tensors and the bytes of device buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/problem.h"

namespace planreg::importer {

// How a tensor lies in a buffer.
struct Storage {
  DataType type = DataType::kF32;
  Layout layout = Layout::Plain();  // The user's tag. It may hold `x`, and is never `any`.
  Extents strides = {};             // In elements; they override the layout. All zero: dense.
  size_t bytes = 0;                 // The whole buffer, with padding and gaps.
};

// Whether the functions below know the type: f32, f16, bf16, s8, u8 and s32.
bool IsStorable(DataType type);

// Rounds the values to the storage type. Block padding is zero, and gaps between strides are
// poisoned. The result is empty if the type is not storable or the tensor does not fit.
std::vector<std::byte> Pack(const HostTensor& tensor, const Storage& storage);

// What an output holds before a kernel runs: NaNs, or an unlikely integer.
std::vector<std::byte> Poisoned(const Storage& storage);

// Fails if block padding is not zero, or a gap between strides has lost its poison.
Result<HostTensor> Unpack(std::string name, std::vector<int64_t> dims, const Storage& storage,
                          std::span<const std::byte> bytes);

}  // namespace planreg::importer
