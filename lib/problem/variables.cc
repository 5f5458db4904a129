#include "lib/problem/variables.h"

#include <algorithm>

#include "lib/problem/operation.h"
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
    {"bytes", [](const ProblemData& data, int) { return ByteCountOf(data); }, kFloatVariable},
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

// Gives each group's names, parted by spaces or commas, and its first variable.
template <typename Visit>
void ForEachGroup(std::string_view signature, Visit visit) {
  const Operation& operation = OperationNamed(signature);
  const size_t open = signature.find('(');
  const std::string_view custom_names =
      open < signature.size() && signature.ends_with(')')
          ? signature.substr(open + 1, signature.size() - open - 2)
          : std::string_view();
  const auto visit_table = [&](VariableTable table, std::span<const VariableGroup> groups) {
    for (uint32_t row = 0; row < groups.size(); ++row) {
      const VariableGroup& group = groups[row];
      Variable variable = group.kind;
      variable.id = table << 16 | row << 8;
      visit(group.names.empty() ? custom_names : group.names, variable);
    }
  };
  visit_table(kCommonTable, kCommonVariables);
  if (operation.is_product) visit_table(kProductTable, kProductVariables);
  visit_table(kOwnTable, operation.variables);
}

}  // namespace

bool IsCommonVariable(std::string_view name) {
  // Most dimensions are ruled out without a search, which keeps custom lookups fast.
  if (name.find('_') == std::string_view::npos) {
    return name == "direction" || name == "flops" || name == "bytes";
  }
  return std::any_of(std::begin(kCommonVariables), std::end(kCommonVariables),
                     [&](const VariableGroup& group) { return HasWord(group.names, name); });
}

// Allocates nothing, because a lookup reads the ranges of bans through it.
std::optional<Variable> FindVariable(std::string_view signature, std::string_view name) {
  std::optional<Variable> found;
  ForEachGroup(signature, [&](std::string_view names, Variable variable) {
    const auto is_gap = [&](size_t at) {
      return at >= names.size() || names[at] == ' ' || names[at] == ',';
    };
    if (found || name.empty() || name.find_first_of(" ,") != std::string_view::npos) return;
    for (size_t at = names.find(name); at < names.size(); at = names.find(name, at + 1)) {
      if (!is_gap(at - 1) || !is_gap(at + name.size())) continue;
      for (size_t before = 0; before < at; ++before) variable.id += is_gap(before) ? 1 : 0;
      found = variable;
      return;
    }
  });
  return found;
}

std::vector<std::string> VariableNames(std::string_view signature) {
  std::vector<std::string> names;
  ForEachGroup(signature, [&](std::string_view group, const Variable&) {
    for (const std::string_view part : SplitAt(group, ',')) {
      for (const std::string_view name : SplitWords(part)) names.emplace_back(name);
    }
  });
  return names;
}

double ReadVariable(const Problem& problem, uint32_t id) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const uint32_t table = id >> 16;
  const VariableGroup* groups = table == kOwnTable       ? OperationOf(data.kind()).variables.data()
                                : table == kProductTable ? kProductVariables
                                                         : kCommonVariables;
  return groups[id >> 8 & 255].read(data, static_cast<int>(id & 255));
}

std::optional<int64_t> FindSymbol(std::string_view word) {
  constexpr std::array<std::string_view, 3> kFormWords = {"conv", "deconv", "ip"};
  for (const std::optional<int64_t> value :
       {ValueFor<int64_t>(kTypeWords, word), ValueFor<int64_t>(kDirectionWords, word),
        ValueFor<int64_t>(kMathModeWords, word), ValueFor<int64_t>(kGranularityWords, word),
        ValueFor<int64_t>(kPostOpWords, word), ValueFor<int64_t>(kFormWords, word)}) {
    if (value) return value;
  }
  return std::nullopt;
}

}  // namespace planreg::internal
