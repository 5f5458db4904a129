#include "importer/readers/onednn_plans/plan_rules.h"

#include <fmt/format.h>

#include <set>

#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using internal::Slot;
using internal::SplitWords;
using PlanNames = std::vector<std::string>;

constexpr std::string_view kPlanTensorNames[] = {"src", "wei", "dst"};
// The variable for each kernel axis of these tensors.
constexpr std::string_view kPlanTensorAxes[] = {"mb ic id ih iw", "g ocg icg kd kh kw",
                                                "mb oc od oh ow"};
constexpr int kMax2dExtent = 1 << 24;

std::string PlanVariable(std::string_view dimension) {
  return std::string(dimension) + (dimension == "ic" || dimension == "oc" ? "g" : "");
}

std::string JoinFactors(const PlanNames& factors) {
  return factors.empty() ? "1" : fmt::format("{}", fmt::join(factors, " * "));
}

// From the innermost outwards. An activation's channels are two dimensions, g outside the rest.
PlanNames DimensionsInMemory(const PlanEntry& entry, Slot slot) {
  const auto axes = SplitWords(kPlanTensorAxes[static_cast<int>(slot)]);
  const auto& order = entry.tensors[static_cast<int>(slot)].layout.order;
  PlanNames dimensions;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (*axis >= std::ssize(axes)) continue;
    dimensions.emplace_back(axes[*axis].substr(0, 2));
    if (slot != Slot::kWei && *axis == 1) dimensions.emplace_back("g");
  }
  return dimensions;
}

// The tensor's dimensions along which one loop step moves.
PlanNames SteppedDimensions(const PlanEntry& entry, Slot slot, std::string_view dropped) {
  PlanNames dimensions;
  for (const auto& [name, size] : entry.iteration_tile) {
    if (size == 1 || internal::HasWord(dropped, name)) continue;
    dimensions.push_back(name);
    const bool is_spatial = name.find_first_of("dhw") == 1;
    if (is_spatial && slot != Slot::kWei) dimensions.back()[0] = slot == Slot::kSrc ? 'i' : 'o';
  }
  return dimensions;
}

// When oneDNN specialises a kernel so that the dimension is 1; empty if it never does.
std::string SpecialisedWhen(std::string_view dimension) {
  const auto is_unit_axis = [](char axis) {
    return fmt::format("i{0} * o{0} * k{0} == 1 && p{0} == 0", axis);
  };
  if (dimension == "g") return "g == 1 && " + is_unit_axis('d');
  // Normalisation puts unit axes first, so d is one whenever h is.
  return dimension[1] == 'd' || dimension[1] == 'h' ? is_unit_axis(dimension[1]) : "";
}

// What 2D block loads and stores ask of one tensor.
void Add2dReqs(const PlanEntry& entry, XeGeneration device, Slot slot, std::string_view dropped,
               PlanNames* reqs) {
  const PlanNames in_memory = DimensionsInMemory(entry, slot);
  PlanNames stepped = SteppedDimensions(entry, slot, dropped);
  if (entry.tensors[static_cast<int>(slot)].layout.block_count > 0 || stepped.size() > 2 ||
      std::erase(stepped, in_memory[0]) == 0) {
    return;
  }
  const std::string size = fmt::format("{}_size", kPlanTensorNames[static_cast<int>(slot)]);
  const auto stride_bytes = [&](const std::string& dimension) {
    PlanNames factors = {size};
    for (size_t i = 0; i < in_memory.size() && in_memory[i] != dimension; ++i) {
      factors.push_back(PlanVariable(in_memory[i]));
    }
    return JoinFactors(factors);
  };
  reqs->push_back(fmt::format("{0} * {1} >= 64 && {0} * {1} <= {2} && {1} % max(4, {0}) == 0", size,
                              PlanVariable(in_memory[0]), kMax2dExtent));
  const std::string height = stepped.empty() ? "" : stepped[0];
  if (!height.empty()) {
    const bool is_strided = height == "iw" && entry.direction != Direction::kBackwardData;
    if (is_strided) reqs->emplace_back("sw == 1 || (iw % sw == 0 && kw == 1 && pw == 0)");
    reqs->push_back(
        fmt::format("{}{} <= {}", PlanVariable(height), is_strided ? " // sw" : "", kMax2dExtent));
    reqs->push_back(fmt::format("{0} >= 64 && {0} <= {1} && {0} % {2} == 0",
                                stride_bytes(height) + (is_strided ? " * sw" : ""), kMax2dExtent,
                                device == XeGeneration::kXeHpc ? 8 : 16));
  }
  // The base address moves along the innermost other dimension that is not fixed to 1.
  std::string cases;
  for (size_t i = 1; i < in_memory.size(); ++i) {
    const auto fixed = entry.fixed_sizes.find(in_memory[i]);
    if (in_memory[i] == height || (fixed != entry.fixed_sizes.end() && fixed->second == 1))
      continue;
    const std::string aligned = stride_bytes(in_memory[i]) + " % 64 == 0";
    const std::string skipped = SpecialisedWhen(in_memory[i]);
    if (skipped.empty()) return reqs->push_back(cases + aligned);
    cases += fmt::format("!({}) ? {} : ", skipped, aligned);
  }
  if (!cases.empty()) reqs->push_back(cases + "1");
}

// The elements of a tensor whose axis i is padded to a multiple of `block(i)`, if that is not
// empty.
template <typename Block>
std::string PaddedPlanElements(Slot slot, Block block) {
  PlanNames factors;
  for (const std::string_view axis : SplitWords(kPlanTensorAxes[static_cast<int>(slot)])) {
    const std::string multiple = block(static_cast<int>(factors.size()));
    factors.push_back(multiple.empty() ? std::string(axis)
                                       : fmt::format("round_up({}, {})", axis, multiple));
  }
  return JoinFactors(factors);
}

std::string ElementsInKernelLayout(const PlanEntry& entry, Slot slot) {
  const internal::LayoutParts& layout = entry.tensors[static_cast<int>(slot)].layout;
  return PaddedPlanElements(slot, [&](int axis) {
    PlanNames blocks;
    for (int i = 0; i < layout.block_count; ++i) {
      if (layout.blocks[i].axis == axis) blocks.push_back(std::to_string(layout.blocks[i].size));
    }
    return blocks.empty() ? "" : JoinFactors(blocks);
  });
}

// Reads the blocks out of the problem's layout code, whose fields docs/reference/expressions.md
// gives.
std::string ElementsInGivenLayout(Slot slot) {
  return PaddedPlanElements(slot, [&](int axis) {
    PlanNames blocks;
    for (int i = 0; i < internal::kMaxBlocks; ++i) {
      const int64_t field = int64_t{1} << (18 + 11 * i);
      blocks.push_back(fmt::format("({0}_layout // {1} % 8 == {2} ? {0}_layout // {3} % 256 : 1)",
                                   kPlanTensorNames[static_cast<int>(slot)], field, axis + 1,
                                   field * 8));
    }
    return JoinFactors(blocks);
  });
}

std::string CopiedBytes(const PlanEntry& entry, Slot output) {
  const std::string_view name = kPlanTensorNames[static_cast<int>(output)];
  const std::string elements = ElementsInKernelLayout(entry, output);
  return fmt::format(
      "(stream_k + converts) * (stream_k ? 4 : c_size) * {0} + "
      "converts * c_size * ({1}_layout == 0 ? {0} : {2})",
      elements, name, ElementsInGivenLayout(output));
}

int64_t SizeInTile(const PlanTile& tile, std::string_view dimension) {
  const auto found = tile.find(dimension);
  return found == tile.end() ? 1 : found->second;
}

}  // namespace

std::vector<std::string> PlanReqs(const PlanEntry& entry, XeGeneration device) {
  const PlanProduct product = PlanProductOf(entry.direction);
  PlanNames reqs = {"form == 'conv'",
                    fmt::format("{}(g > 1 && icg == 1 && ocg == 1)", entry.is_depthwise ? "" : "!"),
                    "src_zero_point_granularity == 'none' && dst_zero_point_granularity == 'none'",
                    "max(src_size * src_elements, wei_size * wei_elements, dst_size * "
                    "dst_elements) < 2147483648"};
  if (!entry.Serves(device)) {
    reqs.push_back(fmt::format("generation == {}", static_cast<int>(device)));
  }
  if (entry.direction == Direction::kBackwardData) reqs.emplace_back("src_type == dst_type");
  if (entry.direction == Direction::kBackwardWeights && !entry.has_bias && !entry.extends_to_bias) {
    reqs.emplace_back("bias_type == 'none'");
  }
  if (!entry.is_stream_k) {
    const DataType output = entry.tensors[static_cast<int>(product.operands[2])].type;
    std::set<int> sizes(entry.output_bytes.begin(), entry.output_bytes.end());
    sizes.insert((internal::ElementBits(output) + 7) / 8);
    reqs.push_back(fmt::format("c_size == {}", fmt::join(sizes, " || c_size == ")));
  }
  for (const auto& [name, size] : entry.fixed_sizes) {
    reqs.push_back(fmt::format("{} == {}", PlanVariable(name), size));
  }
  for (const auto& [name, divisor] : entry.divisors) {
    reqs.push_back(fmt::format("{} % {} == 0", PlanVariable(name), divisor));
  }
  if (!entry.uses_2d_access) return reqs;
  Add2dReqs(entry, device, product.operands[0], product.n, &reqs);
  Add2dReqs(entry, device, product.operands[1], product.m, &reqs);
  if (!entry.is_stream_k) Add2dReqs(entry, device, product.operands[2], product.k, &reqs);
  return reqs;
}

std::vector<std::string> StreamKReqs(Direction direction) {
  if (direction == Direction::kForward) return {"bias_type == 'none'", "post_ops == 0"};
  return {"post_ops == 0"};
}

void StatePlanCost(const PlanEntry& entry, bool is_stream_k, ExternalKernel* kernel) {
  const PlanProduct product = PlanProductOf(entry.direction);
  const auto add = [&](std::string name, auto value) {
    kernel->parameters.emplace_back(std::move(name), static_cast<double>(value));
  };
  double threads = 1;
  const auto count_tiles = [&](const std::string& dimensions) {
    PlanNames counts;
    for (const std::string_view name : SplitWords(dimensions)) {
      const int64_t group_size = SizeInTile(entry.group_tile, name);
      threads *= static_cast<double>(group_size);
      add(fmt::format("block_{}", name), SizeInTile(entry.iteration_tile, name) * group_size);
      counts.push_back(fmt::format("ceil({} / block_{})", PlanVariable(name), name));
    }
    return JoinFactors(counts);
  };
  const Slot output = product.operands[2];
  kernel->stated_cost.values = {
      {"kl", count_tiles(std::string(product.k))},
      {"tiles", count_tiles(fmt::format("g {} {}", product.m, product.n))},
      {"waves", "tiles / (compute_units // 8 * floor(8 * (dpas ? 4 : 8) / threads))"},
      {"last_wave", "waves - ceil(waves) + 1"},
      {"converts", fmt::format("!is_layout({}, '{}') || (stream_k && c_type != (a_type == 's8' || "
                               "a_type == 'u8' ? 's32' : 'f32'))",
                               kPlanTensorNames[static_cast<int>(output)],
                               entry.tensors[static_cast<int>(output)].tag)},
      {"copied_bytes", CopiedBytes(entry, output)}};
  kernel->stated_cost.terms_ns = {
      {"data_parallel",
       "stream_k ? 0 : t0 * kl * (1 + pow(kl, -b_kl) / a_kl) * "
       "(ceil(waves) + last_wave * (1 - pow(ceil(waves), -b_wp) / a_wp))"},
      {"stream_k", "stream_k ? t0 + t1 * tiles * kl : 0"},
      {"copy", "stream_k || converts ? 30000 + 0.01 * copied_bytes : 0"}};

  add("generation", entry.generation);
  add("threads", threads);
  add("simd", entry.simd);
  add("regs", entry.registers);
  add("dpas", entry.uses_dpas);
  add("access_2d", entry.uses_2d_access);
  add("prefetch", entry.prefetch_distance);
  add("stream_k", is_stream_k);
  const auto parallel = is_stream_k ? std::array<float, 5>{} : *entry.data_parallel_model;
  add("t0", is_stream_k ? (*entry.stream_k_model)[0] : parallel[0]);
  add("t1", is_stream_k ? (*entry.stream_k_model)[1] : 0);
  add("a_kl", parallel[1]);
  add("b_kl", parallel[2]);
  add("a_wp", parallel[3]);
  add("b_wp", parallel[4]);
}

}  // namespace planreg::importer
