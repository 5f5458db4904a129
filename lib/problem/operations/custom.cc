// Operations that callers define: a name, and dimensions with names.
#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/words.h"

namespace planreg {
namespace internal {
namespace {

constexpr size_t kMaxCustomDimensions = 8;
constexpr size_t kMaxOperationName = 40;
constexpr size_t kMaxDimensionName = 24;

// The key ends where the signature does.
struct NormalCustom {
  std::array<int32_t, kMaxCustomDimensions> sizes;  // In the signature's order; the rest are 0.
  uint8_t signature_size;
  std::array<char, 243> signature;
};
static_assert(kMaxOperationName + 1 + kMaxCustomDimensions * (kMaxDimensionName + 1) <=
              sizeof(NormalCustom::signature));

bool IsCustomName(std::string_view name, size_t longest, bool allow_digits) {
  return !name.empty() && name.size() <= longest && IsLower(name.front()) &&
         std::all_of(name.begin(), name.end(), [&](char c) {
           return IsLower(c) || c == '_' || (allow_digits && IsDigit(c));
         });
}

Status CheckCustomNames(std::string_view operation, std::span<const Dimension> dimensions) {
  if (!IsCustomName(operation, kMaxOperationName, true)) {
    return Invalid("{} is not an operation's name: up to {} lower-case letters, digits and _",
                   Quoted(operation), kMaxOperationName);
  }
  if (!OperationNamed(operation).is_custom()) {
    return Invalid("a custom operation cannot take the built-in name {}", operation);
  }
  if (dimensions.empty() || dimensions.size() > kMaxCustomDimensions) {
    return Invalid("a custom operation has 1 to {} dimensions, not {}", kMaxCustomDimensions,
                   dimensions.size());
  }
  for (const auto& [name, size] : dimensions) {
    if (!IsCustomName(name, kMaxDimensionName, false)) {
      return Invalid("{} is not a dimension's name: up to {} lower-case letters and _",
                     Quoted(name), kMaxDimensionName);
    }
    if (IsCommonVariable(name))
      return Invalid("a dimension cannot take the variable name {}", name);
    if (!IsDimension(size, 1)) return BadDimension(name, size, 1);
  }
  return {};
}

Status FillCustom(ProblemData& data, std::string_view operation,
                  std::span<const Dimension> dimensions, const Traits& traits) {
  PLANREG_TRY(StartProblem(data, OperationKind::kCustom, traits));
  PLANREG_TRY(CheckCustomNames(operation, dimensions));
  std::array<Dimension, kMaxCustomDimensions> sorted;
  std::partial_sort_copy(dimensions.begin(), dimensions.end(), sorted.begin(), sorted.end(),
                         [](const Dimension& a, const Dimension& b) { return a.name < b.name; });

  NormalCustom& normal = data.Normal<NormalCustom>();
  normal.sizes = {};
  data.operation_count = 1;
  char* end = std::copy(operation.begin(), operation.end(), normal.signature.data());
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const auto& [name, size] = sorted[i];
    if (i > 0 && name == sorted[i - 1].name) return Invalid("{} is given twice", name);
    *end++ = i == 0 ? '(' : ',';
    end = std::copy(name.begin(), name.end(), end);
    normal.sizes[i] = static_cast<int32_t>(size);
    data.operation_count *= static_cast<double>(size);
  }
  *end++ = ')';
  normal.signature_size = static_cast<uint8_t>(end - normal.signature.data());

  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Layout layout = LayoutOf(traits, slot);
    if (!IsWellFormed(layout)) return At(kSlotNames[slot], ResolveLayout(layout, 0).status());
    data.canonical.traits.layouts[slot] = CustomKernelLayout(layout);
    data.extents[slot] = {1, 1, 1, 1, 1, 1};
  }
  data.elements = data.spans = {};
  return FinishProblem(data, offsetof(NormalCustom, signature) + normal.signature_size);
}

std::vector<Dimension> CustomDimensions(const ProblemData& data) {
  std::vector<Dimension> dimensions;
  for (const std::string_view name : SizeNamesOf(CustomSignature(data))) {
    dimensions.push_back({name, data.Normal<NormalCustom>().sizes[dimensions.size()]});
  }
  return dimensions;
}

Result<Problem> ParseCustom(const ShapeText& text, const Traits& traits) {
  PLANREG_ASSIGN(const std::vector<DescriptorField> fields, ParseFields(text.descriptor, ""));
  std::vector<Dimension> dimensions;
  dimensions.reserve(fields.size());
  for (const DescriptorField& field : fields) dimensions.push_back({field.key, field.value});
  return Problem::Custom(text.operation, dimensions, traits);
}

std::string PrintCustom(const ProblemData& data) {
  std::string text;
  for (const auto& [name, size] : CustomDimensions(data)) text += fmt::format("{}{}", name, size);
  return text;
}

Result<Problem> CustomWithTraits(const ProblemData& data, const Traits& traits) {
  const std::string_view signature = CustomSignature(data);
  return Problem::Custom(signature.substr(0, signature.find('(')), CustomDimensions(data), traits);
}

// Its names are those in the signature.
constexpr VariableGroup kCustomVariables[] = {{"", [](const ProblemData& data, int i) -> double {
                                                 return data.Normal<NormalCustom>().sizes[i];
                                               }}};

}  // namespace

constinit const Operation kCustomOperation = {
    .options = "dir bia-dt stag wtag dtag",
    .parse = ParseCustom,
    .print = PrintCustom,
    .with_traits = CustomWithTraits,
    .dimensions = CustomDimensions,
    .tensor = [](const ProblemData&, int) { return UserTensor(); },
    .tensors = [](const ProblemData&) { return TensorList(); },
    .bytes = [](const ProblemData&) { return 0.0; },
    .tensor_names = "",
    // Only the caller knows whether training differs from inference.
    .kernel_directions = {Direction::kForward, Direction::kForwardTraining,
                          Direction::kBackwardData, Direction::kBackwardWeights,
                          Direction::kBackward},
    .variables = kCustomVariables};

Layout CustomKernelLayout(Layout tag) {
  if (const Result<Layout> resolved = ResolveLayout(tag, kMaxRank); resolved.ok()) return *resolved;
  LayoutParts parts = DecodeLayout(tag);
  for (; parts.rank < kMaxRank; ++parts.rank) parts.order[parts.rank] = parts.rank;
  return EncodeLayout(parts);
}

std::string_view CustomSignature(const ProblemData& data) {
  const NormalCustom& normal = data.Normal<NormalCustom>();
  return {normal.signature.data(), normal.signature_size};
}

std::string_view KeyListOf(std::string_view signature) {
  const size_t open = signature.find('(');
  if (open == std::string_view::npos || !signature.ends_with(')')) return {};
  return signature.substr(open + 1, signature.size() - open - 2);
}

std::vector<std::string_view> SizeNamesOf(std::string_view signature) {
  const std::string_view list = KeyListOf(signature);
  return list.empty() ? std::vector<std::string_view>() : SplitAt(list, ',');
}

}  // namespace internal

Result<Problem> Problem::Custom(std::string_view operation, std::span<const Dimension> dimensions,
                                const Traits& traits) {
  return ProblemAccess::Create([&](internal::ProblemData& data) {
    return internal::FillCustom(data, operation, dimensions, traits);
  });
}

}  // namespace planreg
