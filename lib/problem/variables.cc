#include "lib/problem/variables.h"

#include <algorithm>

#include "lib/problem/normal.h"
#include "lib/problem/operations/custom.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

constexpr Variable kTraitVariable = {.is_trait = true};
constexpr Variable kRequirementVariable = {.is_trait = true, .is_requirement = true};
constexpr Variable kIntegerConstant = {.is_trait = true, .is_launch_constant = true};
constexpr Variable kFloatConstant = {
    .is_integer = false, .is_trait = true, .is_launch_constant = true};
constexpr Variable kFloatVariable = {.is_integer = false};

template <auto Field>
double ReadTrait(const ProblemData& data, int /*index*/) {
  return static_cast<double>(data.canonical.traits.*Field);
}

template <auto Field>
double ReadTraitList(const ProblemData& data, int index) {
  return static_cast<double>((data.canonical.traits.*Field)[index]);
}

template <auto Field>
double ReadPostOp(const ProblemData& data, int index) {
  return static_cast<double>(data.traits.post_ops[index].*Field);
}

int ProductSlot(const ProblemData& data, int index) {
  return ProductSlots(data.canonical.traits.direction)[index];
}

double ReadElementSize(const ProblemData& data, int slot) {
  const int bytes = (ElementBits(data.canonical.traits.types[slot]) + 7) / 8;
  return bytes;
}

double ReadScale(const ProblemData& data, int index) {
  const Traits& traits = data.traits;
  const Quantization<float>& scale =
      index == 0 ? traits.src_scale : (index == 1 ? traits.wei_scale : traits.dst_scale);
  return scale.granularity == Granularity::kCommon ? scale.value : 1;
}

constexpr VariableGroup kCommonVariables[] = {
    {"direction", ReadTrait<&NormalTraits::direction>, kRequirementVariable},
    {"src_type wei_type dst_type", ReadTraitList<&NormalTraits::types>, kTraitVariable},
    {"bias_type", ReadTrait<&NormalTraits::bias_type>, kTraitVariable},
    {"a_type b_type c_type",
     [](const ProblemData& data, int i) {
       return ReadTraitList<&NormalTraits::types>(data, ProductSlot(data, i));
     },
     kTraitVariable},
    {"src_size wei_size dst_size", ReadElementSize, kTraitVariable},
    {"a_size b_size",
     [](const ProblemData& data, int i) { return ReadElementSize(data, ProductSlot(data, i)); },
     kRequirementVariable},
    {"c_size",
     [](const ProblemData& data, int) { return ReadElementSize(data, ProductSlot(data, 2)); },
     kTraitVariable},
    // Not traits: which layouts are equal, and so the code, depends on the sizes.
    {"src_layout wei_layout dst_layout",
     [](const ProblemData& data, int slot) {
       return static_cast<double>(static_cast<int64_t>(data.canonical.traits.layouts[slot].code()));
     }},
    {"math_mode", ReadTrait<&NormalTraits::math_mode>, kTraitVariable},
    {"bias_granularity", ReadTrait<&NormalTraits::bias_granularity>, kTraitVariable},
    {"src_scale_granularity wei_scale_granularity dst_scale_granularity",
     ReadTraitList<&NormalTraits::scales>, kTraitVariable},
    {"src_zero_point_granularity dst_zero_point_granularity",
     ReadTraitList<&NormalTraits::zero_points>, kTraitVariable},
    {"src_scale_value wei_scale_value dst_scale_value", ReadScale, kFloatConstant},
    {"src_zero_point_value dst_zero_point_value",
     [](const ProblemData& data, int i) -> double {
       return (i == 0 ? data.traits.src_zero_point : data.traits.dst_zero_point).value;
     },
     kIntegerConstant},
    {"post_ops", ReadTrait<&NormalTraits::post_op_count>, kTraitVariable},
    {"post0_kind post1_kind post2_kind post3_kind post4_kind post5_kind", ReadPostOp<&PostOp::kind>,
     kTraitVariable},
    {"post0_type post1_type post2_type post3_type post4_type post5_type",
     ReadPostOp<&PostOp::operand_type>, kTraitVariable},
    {"post0_granularity post1_granularity post2_granularity post3_granularity post4_granularity "
     "post5_granularity",
     ReadPostOp<&PostOp::granularity>, kTraitVariable},
    {"post0_alpha post1_alpha post2_alpha post3_alpha post4_alpha post5_alpha",
     ReadPostOp<&PostOp::alpha>, kFloatConstant},
    {"post0_beta post1_beta post2_beta post3_beta post4_beta post5_beta", ReadPostOp<&PostOp::beta>,
     kFloatConstant},
    {"post0_scale post1_scale post2_scale post3_scale post4_scale post5_scale",
     ReadPostOp<&PostOp::scale>, kFloatConstant},
    {"flops", [](const ProblemData& data, int) { return data.operation_count; }, kFloatVariable},
    {"bytes", [](const ProblemData& data, int) { return OperationOf(data).bytes(data); },
     kFloatVariable},
};

constexpr VariableGroup kProductVariables[] = {
    {"b m n k", [](const ProblemData& data, int i) { return data.product[i]; }},
    {"src_elements wei_elements dst_elements",
     [](const ProblemData& data, int slot) { return data.elements[slot]; }},
    {"c_elements",
     [](const ProblemData& data, int) { return data.elements[ProductSlot(data, 2)]; }},
    {"max_elements",
     [](const ProblemData& data, int) {
       return std::max({data.spans[0], data.spans[1], data.spans[2]});
     }},
};

// An id is a table, a group in it and a position in that group, a byte each.
enum VariableTable : uint32_t { kCommonTable, kProductTable, kOwnTable };

std::array<std::span<const VariableGroup>, 3> TablesOf(const Operation& operation) {
  return {kCommonVariables,
          operation.is_product ? kProductVariables : std::span<const VariableGroup>(),
          operation.variables};
}

std::optional<uint32_t> PositionIn(std::string_view names, std::string_view name) {
  if (!HasWord(names, name)) return std::nullopt;
  for (uint32_t position = 0; !names.empty(); ++position) {
    const size_t end = names.find(' ');
    if (names.substr(0, end) == name) return position;
    names.remove_prefix(end < names.size() ? end + 1 : names.size());
  }
  return std::nullopt;
}

std::optional<SignatureKey> FindPrefixedKey(std::string_view signature, std::string_view name) {
  return FindSignatureKey(signature,
                          name.substr(name.starts_with(kKeyPrefix) ? kKeyPrefix.size() : 0));
}

}  // namespace

std::optional<std::string_view> FindLabel(std::string_view signature, std::string_view name) {
  const std::optional<SignatureKey> key = FindPrefixedKey(signature, name);
  return key ? std::optional(key->label) : std::nullopt;
}

// Allocates nothing, because a lookup reads the ranges of bans through it.
std::optional<Variable> FindVariable(std::string_view signature, std::string_view name) {
  std::optional<Variable> size;
  if (const std::optional<SignatureKey> key = FindPrefixedKey(signature, name);
      key && key->label.empty()) {
    size = Variable{.id = kOwnTable << 16 | key->position};
    // A key cannot hide a trait, which the conditions of every kernel read.
    if (name == "flops" || name == "bytes") return size;
  }
  const auto tables = TablesOf(OperationNamed(signature));
  // No two tables share a name. The common one is the longest, and the least read.
  for (const uint32_t table : {kOwnTable, kProductTable, kCommonTable}) {
    for (uint32_t row = 0; row < tables[table].size(); ++row) {
      const VariableGroup& group = tables[table][row];
      if (const std::optional<uint32_t> position = PositionIn(group.names, name)) {
        Variable variable = group.kind;
        variable.id = table << 16 | row << 8 | *position;
        return variable;
      }
    }
  }
  return size;
}

std::string StoredName(std::string_view signature, std::string_view name) {
  const std::string bare =
      LowerCase(name.substr(name.starts_with(kKeyPrefix) ? kKeyPrefix.size() : 0));
  const bool is_hidden = FindVariable(signature, bare)->id != FindVariable(signature, name)->id;
  return std::string(is_hidden ? kKeyPrefix : "") + bare;
}

std::vector<std::string> VariableNames(std::string_view signature) {
  std::vector<std::string> names;
  for (const std::span<const VariableGroup> table : TablesOf(OperationNamed(signature))) {
    for (const VariableGroup& group : table) {
      for (const std::string_view name : SplitWords(group.names)) names.emplace_back(name);
    }
  }
  for (const std::string_view size : SizeNamesOf(signature)) {
    std::string name = StoredName(signature, std::string(kKeyPrefix).append(size));
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return names;
}

double ReadVariable(const Problem& problem, uint32_t id) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const uint32_t table = id >> 16;
  const VariableGroup* groups = table == kOwnTable       ? OperationOf(data).variables.data()
                                : table == kProductTable ? kProductVariables
                                                         : kCommonVariables;
  return groups[id >> 8 & 255].read(data, static_cast<int>(id & 255));
}

std::optional<int64_t> FindSymbol(std::string_view word) {
  for (size_t kind = 0; kind < kOperations.size(); ++kind) {
    if (kOperations[kind]->has_form && kOperations[kind]->name == word) return kind;
  }
  for (const std::optional<int64_t> value :
       {ValueFor<int64_t>(kTypeWords, word), ValueFor<int64_t>(kDirectionWords, word),
        ValueFor<int64_t>(kMathModeWords, word), ValueFor<int64_t>(kGranularityWords, word),
        ValueFor<int64_t>(kPostOpWords, word)}) {
    if (value) return value;
  }
  return std::nullopt;
}

}  // namespace planreg::internal
