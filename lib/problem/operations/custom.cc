#include "lib/problem/operations/custom.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/words.h"

namespace planreg {
namespace internal {
namespace {

// A problem has one of two encodings, and both are stored in registries. The narrow one is for
// those that can be written as "cols1000rows37" within these limits, which must never change.
constexpr size_t kMaxNarrowKeys = 8;
constexpr size_t kMaxNarrowOperation = 40;
constexpr size_t kMaxNarrowName = 24;

// The encoding ends where the signature does.
struct NarrowCustom {
  std::array<int32_t, kMaxNarrowKeys> sizes;  // In the signature's order; the rest are 0.
  uint8_t signature_size;
  std::array<char, 243> signature;
};
static_assert(kMaxNarrowOperation + 1 + kMaxNarrowKeys * (kMaxNarrowName + 1) <=
              sizeof(NarrowCustom::signature));

// After it come an int64_t for each key, which is 0 for a label, and then the signature.
struct WideCustom {
  int32_t zero;  // Where a narrow problem has its first size, which is positive.
  uint16_t key_count;
  uint16_t signature_size;
};
constexpr size_t kWideSizesOffset = sizeof(NormalTraits) + sizeof(WideCustom);
static_assert(offsetof(ProblemData, canonical) + kWideSizesOffset + kMaxKeys * sizeof(int64_t) +
                  kMaxKeyText + size_t{3} * kMaxPostOps <=
              sizeof(ProblemData));

constexpr bool IsNameStart(char c) { return IsLower(LowerCase(c)) || c == '_'; }

bool IsName(std::string_view name, bool allows_dots) {
  return !name.empty() && IsNameStart(name.front()) && std::ranges::all_of(name, [&](char c) {
    return IsNameStart(c) || IsDigit(c) || (allows_dots && c == '.');
  });
}

bool IsNarrowName(std::string_view name, size_t longest, bool allows_digits) {
  return name.size() <= longest && name.front() != '_' && std::ranges::all_of(name, [&](char c) {
           return IsNameStart(c) || (allows_digits && IsDigit(c));
         });
}

// The others would end or change a word in a list of problems.
constexpr bool IsLabelCharacter(char c) {
  return c > ' ' && c <= '~' && c != ',' && c != '"' && c != '\'' && c != '\\' && c != '#';
}

// Checks a key, and turns a label that spells an integer into that size.
Status TidyKey(ProblemKey& key) {
  if (!IsName(key.name, false)) {
    return Invalid("{} is not a key's name: letters, digits and _, with no digit first",
                   Quoted(key.name));
  }
  if (key.label.empty()) return {};
  const std::string_view digits =
      key.label.substr(key.label[0] == '-' || key.label[0] == '+' ? 1 : 0);
  if (!digits.empty() && std::ranges::all_of(digits, IsDigit)) {
    const std::optional<int64_t> size = ToInteger(key.label);
    if (!size) return Invalid("sizes overflow: {} must fit in 64 bits", Quoted(key.name));
    key = {key.name, *size};
    return {};
  }
  key.size = 0;
  if (std::ranges::all_of(key.label, IsLabelCharacter)) return {};
  return Invalid(
      "{} is {}, which is neither an integer nor a label: printable ASCII without spaces, commas, "
      "quotes, backslashes or #",
      Quoted(key.name), Quoted(key.label));
}

Status CheckLength(std::string_view operation, std::span<const ProblemKey> keys) {
  size_t length = operation.size() + 1;
  for (const auto& [name, size, label] : keys)
    length += name.size() + 1 + label.size() + (label.empty() ? 0 : 1);
  if (length <= kMaxKeyText) return {};
  return Error(
      StatusCode::kLimitExceeded,
      "the names and labels take {} characters, counting one more for each, and may take {}",
      length, kMaxKeyText);
}

// The keys must be checked and sorted.
std::string_view WriteSignature(std::string_view operation, std::span<const ProblemKey> keys,
                                char* start) {
  const auto append_lower = [](std::string_view name, char* to) {
    return std::transform(name.begin(), name.end(), to, [](char c) { return LowerCase(c); });
  };
  char* end = append_lower(operation, start);
  for (const ProblemKey& key : keys) {
    *end++ = &key == keys.data() ? '(' : ',';
    end = append_lower(key.name, end);
    if (key.label.empty()) continue;
    *end++ = '=';
    end = std::copy(key.label.begin(), key.label.end(), end);
  }
  *end++ = ')';
  return {start, static_cast<size_t>(end - start)};
}

// Each of these returns the size of the encoded shape.
size_t EncodeNarrow(ProblemData& data, std::string_view operation,
                    std::span<const ProblemKey> keys) {
  NarrowCustom& narrow = data.Normal<NarrowCustom>();
  narrow.sizes = {};
  for (size_t i = 0; i < keys.size(); ++i) narrow.sizes[i] = static_cast<int32_t>(keys[i].size);
  narrow.signature_size =
      static_cast<uint8_t>(WriteSignature(operation, keys, narrow.signature.data()).size());
  return offsetof(NarrowCustom, signature) + narrow.signature_size;
}

size_t EncodeWide(ProblemData& data, std::string_view operation, std::span<const ProblemKey> keys) {
  char* end = data.canonical_bytes() + kWideSizesOffset;
  for (const ProblemKey& key : keys) {
    std::memcpy(end, &key.size, sizeof(int64_t));
    end += sizeof(int64_t);
  }
  const size_t signature_size = WriteSignature(operation, keys, end).size();
  data.Normal<WideCustom>() = {0, static_cast<uint16_t>(keys.size()),
                               static_cast<uint16_t>(signature_size)};
  return sizeof(WideCustom) + keys.size() * sizeof(int64_t) + signature_size;
}

Status CheckOperationName(std::string_view name) {
  if (!IsName(name, true)) {
    return Invalid(
        "{} is not an operation's name: letters, digits, _ and dots, with no digit or dot first",
        Quoted(name));
  }
  for (const Operation* built_in : kOperations) {
    if (!AreSameInAnyCase(name, built_in->name)) continue;
    return Invalid("a custom operation cannot take the built-in name {}", built_in->name);
  }
  if (!AreSameInAnyCase(name.substr(0, kBuiltInPrefix.size()), kBuiltInPrefix)) return {};
  return Invalid("there is no built-in operation {}, and a custom one cannot start with '{}'",
                 Quoted(name), kBuiltInPrefix);
}

Status FillCustom(ProblemData& data, std::string_view operation, std::span<ProblemKey> keys,
                  const Traits& traits) {
  PLANREG_TRY(StartProblem(data, OperationKind::kCustom, traits));
  bool is_narrow =
      keys.size() <= kMaxNarrowKeys && IsNarrowName(operation, kMaxNarrowOperation, true);
  for (ProblemKey& key : keys) {
    PLANREG_TRY(TidyKey(key));
    is_narrow =
        is_narrow && IsDimension(key.size, 1) && IsNarrowName(key.name, kMaxNarrowName, false);
  }
  PLANREG_TRY(CheckLength(operation, keys));
  std::sort(keys.begin(), keys.end(), [](const ProblemKey& a, const ProblemKey& b) {
    return std::ranges::lexicographical_compare(
        a.name, b.name, [](char x, char y) { return LowerCase(x) < LowerCase(y); });
  });
  double product = 1;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i > 0 && AreSameInAnyCase(keys[i].name, keys[i - 1].name)) {
      return Invalid(
          "{} is given twice{}", keys[i].name,
          keys[i].name == keys[i - 1].name ? "" : ": the case of a name does not matter");
    }
    product *= std::max(std::abs(static_cast<double>(keys[i].size)), 1.0);
  }
  // Models that were fitted to narrow problems read the product, and can be asked about wide ones.
  constexpr double kLargestProduct = 0x1p100;
  data.operation_count = std::min(product, kLargestProduct);
  data.is_wide = !is_narrow || product >= 2 * kMultiplyAddLimit;

  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Layout layout = LayoutOf(traits, slot);
    if (!IsWellFormed(layout)) return At(kSlotNames[slot], ResolveLayout(layout, 0).status());
    data.canonical.traits.layouts[slot] = CustomKernelLayout(layout);
  }
  MakeKey(data,
          data.is_wide ? EncodeWide(data, operation, keys) : EncodeNarrow(data, operation, keys));
  return {};
}

ProblemKey AsKey(const ProblemKey& key) { return key; }
ProblemKey AsKey(const Dimension& dimension) { return {dimension.name, dimension.size}; }

template <typename Given>
Result<Problem> CreateCustom(std::string_view operation, std::span<const Given> given,
                             const Traits& traits) {
  return ProblemAccess::Create([&](ProblemData& data) -> Status {
    PLANREG_TRY(CheckOperationName(operation));
    PLANREG_TRY(CheckKeyCount(given.size()));
    std::array<ProblemKey, kMaxKeys> keys;
    for (size_t i = 0; i < given.size(); ++i) keys[i] = AsKey(given[i]);
    return FillCustom(data, operation, std::span(keys).first(given.size()), traits);
  });
}

int64_t SizeAt(const ProblemData& data, size_t position) {
  if (!data.is_wide) return data.Normal<NarrowCustom>().sizes[position];
  int64_t size = 0;
  std::memcpy(&size, data.canonical_bytes() + kWideSizesOffset + position * sizeof(size),
              sizeof(size));
  return size;
}

// Calls visit(name, label) for each key that a signature lists, until it returns true. A signature
// may come from a damaged file.
template <typename Visit>
void VisitKeys(std::string_view signature, Visit visit) {
  const size_t open = signature.find('(');
  if (open == std::string_view::npos || !signature.ends_with(')')) return;
  std::string_view rest = signature.substr(open + 1);
  for (size_t count = 0; count < kMaxKeys && !rest.empty(); ++count) {
    const std::string_view key = rest.substr(0, std::min(rest.find(','), rest.size() - 1));
    const size_t equals = std::min(key.find('='), key.size());
    if (visit(key.substr(0, equals), key.substr(std::min(equals + 1, key.size())))) return;
    rest.remove_prefix(key.size() + 1);
  }
}

std::vector<Dimension> CustomDimensions(const ProblemData& data) {
  std::vector<Dimension> dimensions;
  for (const auto& [name, size, label] : CustomKeys(data)) {
    if (label.empty()) dimensions.push_back({name, size});
  }
  return dimensions;
}

Result<Problem> CustomWithTraits(const ProblemData& data, const Traits& traits) {
  const std::string_view signature = CustomSignature(data);
  return Problem::FromKeys(signature.substr(0, signature.find('(')), CustomKeys(data), traits);
}

// Its names are those in the signature.
constexpr VariableGroup kCustomVariables[] = {
    {"", [](const ProblemData& data, int i) { return static_cast<double>(SizeAt(data, i)); }}};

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

Status CheckKeyCount(size_t count) {
  if (count >= 1 && count <= kMaxKeys) return {};
  return Invalid("a custom operation has 1 to {} keys, not {}", kMaxKeys, count);
}

std::string_view CustomSignature(const ProblemData& data) {
  if (!data.is_wide) {
    const NarrowCustom& narrow = data.Normal<NarrowCustom>();
    return {narrow.signature.data(), narrow.signature_size};
  }
  const WideCustom& wide = data.Normal<WideCustom>();
  return {data.canonical_bytes() + kWideSizesOffset + wide.key_count * sizeof(int64_t),
          wide.signature_size};
}

std::vector<ProblemKey> CustomKeys(const ProblemData& data) {
  std::vector<ProblemKey> keys;
  VisitKeys(CustomSignature(data), [&](std::string_view name, std::string_view label) {
    keys.push_back({name, SizeAt(data, keys.size()), label});
    return false;
  });
  return keys;
}

std::optional<SignatureKey> FindSignatureKey(std::string_view signature, std::string_view name) {
  std::optional<SignatureKey> found;
  uint32_t position = 0;
  VisitKeys(signature, [&](std::string_view listed, std::string_view label) {
    if (AreSameInAnyCase(listed, name)) found = SignatureKey{position, label};
    ++position;
    return found.has_value();
  });
  return found;
}

std::vector<std::string_view> SizeNamesOf(std::string_view signature) {
  std::vector<std::string_view> names;
  VisitKeys(signature, [&](std::string_view name, std::string_view label) {
    if (label.empty()) names.push_back(name);
    return false;
  });
  return names;
}

}  // namespace internal

Result<Problem> Problem::FromKeys(std::string_view operation, std::span<const ProblemKey> keys,
                                  const Traits& traits) {
  return internal::CreateCustom(operation, keys, traits);
}

Result<Problem> Problem::Custom(std::string_view operation, std::span<const Dimension> dimensions,
                                const Traits& traits) {
  return internal::CreateCustom(operation, dimensions, traits);
}

}  // namespace planreg
