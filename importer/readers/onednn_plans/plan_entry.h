// One line of oneDNN's GPU convolution plan registry. docs/reference/onednn.md gives the syntax.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/problem/layout.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {

enum class XeGeneration : uint8_t { kXeHpc, kXe2, kXe3 };

Result<XeGeneration> ParseXeGeneration(std::string_view word);

// A number for each of some dimensions. `ic` and `oc` count the channels of one group.
using PlanTile = std::map<std::string, int64_t, std::less<>>;

struct PlanTensor {
  std::string tag;
  internal::LayoutParts layout;  // Over kernel axes.
  DataType type = DataType::kF32;
};

struct PlanEntry {
  XeGeneration generation = XeGeneration::kXeHpc;
  Direction direction = Direction::kForward;
  std::array<PlanTensor, internal::kSlotCount> tensors;
  bool is_depthwise = false;
  bool has_bias = false;
  bool uses_dpas = false;
  bool uses_2d_access = false;
  bool is_stream_k = false;
  int64_t simd = 0;
  int64_t registers = 0;
  int64_t prefetch_distance = 0;
  PlanTile iteration_tile;
  PlanTile group_tile;
  PlanTile fixed_sizes;
  PlanTile divisors;

  // The variants that are known to build.
  std::vector<int> output_bytes;
  bool extends_to_bias = false;
  bool extends_to_stream_k = false;

  std::optional<std::array<float, 5>> data_parallel_model;  // T0, a_kl, b_kl, a_wp, b_wp
  std::optional<std::array<float, 2>> stream_k_model;       // T0, T1

  bool Serves(XeGeneration device) const {
    return generation == device || generation == XeGeneration::kXeHpc;
  }
  bool HasStreamKTwin() const {
    return extends_to_stream_k && !is_stream_k && !(has_bias && direction == Direction::kForward);
  }
};

Result<PlanEntry> ParsePlanEntry(std::string_view line);

// A direction of convolution as the batched product C = A × B. Lists are separated by spaces.
struct PlanProduct {
  std::array<internal::Slot, 3> operands;
  std::string_view m;
  std::string_view n;
  std::string_view k;
};

PlanProduct PlanProductOf(Direction direction);

}  // namespace planreg::importer
