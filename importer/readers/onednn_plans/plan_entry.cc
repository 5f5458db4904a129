#include "importer/readers/onednn_plans/plan_entry.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "lib/base/error.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using internal::At;
using internal::HasWord;
using internal::Invalid;
using internal::Quoted;

using PlanFields = std::map<std::string, std::string_view, std::less<>>;

constexpr std::string_view kRequiredPlanKeys = "hw prop src wei dst fma simd regs model";
constexpr std::string_view kOptionalPlanKeys =
    "dw bias iter iter_outer tg loop_desc stream_k 2d prefetch spec ext scales post_ops";
constexpr std::string_view kSpecDimensions =
    "g mb ic oc id ih iw od oh ow kd kh kw sd sh sw dd dh dw pd ph pw";
constexpr int64_t kMaxPlanNumber = INT32_MAX;

// Takes "key=value", "key value" and either after "--".
Result<PlanFields> SplitPlanFields(std::string_view line) {
  const std::vector<std::string_view> words = internal::SplitWords(line);
  PlanFields fields;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i].substr(words[i].starts_with("--") ? 2 : 0);
    const size_t equals = word.find('=');
    std::string key = internal::LowerCase(word.substr(0, equals));
    std::replace(key.begin(), key.end(), '-', '_');
    if (!HasWord(kRequiredPlanKeys, key) && !HasWord(kOptionalPlanKeys, key)) {
      return Invalid("unknown key {}", Quoted(word.substr(0, equals)));
    }
    std::string_view value;
    if (equals != word.npos) {
      value = word.substr(equals + 1);
    } else if (i + 1 < words.size()) {
      value = words[++i];
    }
    if (value.empty()) return Invalid("{} has no value", key);
    if (!fields.emplace(key, value).second) return Invalid("{} is given twice", key);
  }
  for (const std::string_view key : internal::SplitWords(kRequiredPlanKeys)) {
    if (!fields.contains(key)) return Invalid("{} is missing", key);
  }
  return fields;
}

// The position of `word` among the `choices`.
Result<size_t> ChoosePlanWord(std::string_view word, std::string_view choices) {
  const std::vector<std::string_view> words = internal::SplitWords(choices);
  const size_t position =
      std::find(words.begin(), words.end(), internal::LowerCase(word)) - words.begin();
  if (position == words.size()) return Invalid("{} is not one of: {}", Quoted(word), choices);
  return position;
}

Result<int64_t> ParsePlanNumber(std::string_view text, int64_t lowest) {
  const std::optional<int64_t> number = internal::ToInteger(text);
  if (number && *number >= lowest && *number <= kMaxPlanNumber) return *number;
  return Invalid("{} is not a whole number from {} to {}", Quoted(text), lowest, kMaxPlanNumber);
}

// Reads a run such as "ic8ow16". With `divisors`, it may also hold zeros and "oc@64".
Status ParsePlanTile(std::string_view text, std::string_view dimensions, PlanTile* sizes,
                     PlanTile* divisors = nullptr) {
  if (text == "x") return {};
  while (!text.empty()) {
    const size_t digits = std::min(text.find_first_of("0123456789"), text.size());
    const size_t end = std::min(text.find_first_not_of("0123456789", digits), text.size());
    std::string name = internal::LowerCase(text.substr(0, digits));
    const bool is_divisor = divisors && name.ends_with('@');
    if (is_divisor) name.pop_back();
    PLANREG_TRY(ChoosePlanWord(name, dimensions).status());
    PLANREG_ASSIGN(const int64_t size, At(name, ParsePlanNumber(text.substr(digits, end - digits),
                                                                divisors && !is_divisor ? 0 : 1)));
    if (!(is_divisor ? divisors : sizes)->emplace(name, size).second) {
      return Invalid("{} is given twice", name);
    }
    text.remove_prefix(end);
  }
  return {};
}

Status ParsePlanTensor(std::string_view text, internal::Slot slot, PlanTensor* tensor) {
  const size_t colon = text.find(':');
  tensor->tag = text.substr(0, colon);
  PLANREG_ASSIGN(const Layout layout, internal::ParseKernelLayout("conv", slot, tensor->tag));
  if (layout.is_any()) return Invalid("a kernel's layout cannot be any");
  tensor->layout = internal::DecodeLayout(layout);
  if (colon == text.npos) return {};
  PLANREG_ASSIGN(tensor->type, internal::ParseDataType(text.substr(colon + 1)));
  return tensor->type == DataType::kNone ? Invalid("the tensor needs a type") : Status();
}

// The mode is passed over: at run time oneDNN always specialises in the default way.
Status ParsePlanSpec(std::string_view text, PlanEntry* entry) {
  for (const std::string_view part : internal::SplitAt(text, ':')) {
    if (HasWord("none default max", part)) continue;
    PLANREG_TRY(ParsePlanTile(part, kSpecDimensions, &entry->fixed_sizes, &entry->divisors));
  }
  return {};
}

Status ParsePlanExtensions(std::string_view text, PlanEntry* entry) {
  for (const std::string_view word : internal::SplitAt(text, ',')) {
    PLANREG_ASSIGN(const size_t choice,
                   ChoosePlanWord(word, "out_b1 out_b2 out_b4 bias stream_k none"));
    if (choice < 3) entry->output_bytes.push_back(1 << choice);
    entry->extends_to_bias |= choice == 3;
    entry->extends_to_stream_k |= choice == 4;
  }
  return {};
}

Status ParsePlanPrefetch(std::string_view text, int64_t* distance) {
  const size_t dot = text.find('.');
  if (!text.starts_with('x')) return Invalid("{} is not like x1 or x3.b", Quoted(text));
  if (dot != text.npos) PLANREG_TRY(ChoosePlanWord(text.substr(dot + 1), "a b ab").status());
  PLANREG_ASSIGN(*distance, ParsePlanNumber(text.substr(0, dot).substr(1), 0));
  return {};
}

// Removes a little-endian integer of `bytes` bytes from the front of `hex`.
Result<uint32_t> TakeHexInteger(std::string_view* hex, size_t bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < bytes; ++i, hex->remove_prefix(2)) {
    if (hex->size() < 2) return Invalid("it is cut short");
    uint8_t byte = 0;
    if (std::from_chars(hex->data(), hex->data() + 2, byte, 16).ptr != hex->data() + 2) {
      return Invalid("{} is not hexadecimal", Quoted(hex->substr(0, 2)));
    }
    value |= uint32_t{byte} << 8 * i;
  }
  return value;
}

template <size_t Count>
Status TakeModelRecord(std::string_view* hex, std::optional<std::array<float, Count>>* model) {
  if (*model) return Invalid("it has two records of one kind");
  for (float& coefficient : model->emplace()) {
    PLANREG_ASSIGN(const uint32_t bits, TakeHexInteger(hex, sizeof(float)));
    coefficient = std::bit_cast<float>(bits);
    if (!std::isfinite(coefficient)) return Invalid("a coefficient is {}", coefficient);
  }
  return {};
}

Status ParsePlanModel(std::string_view hex, PlanEntry* entry) {
  while (!hex.empty()) {
    PLANREG_ASSIGN(const uint32_t kind, TakeHexInteger(&hex, 1));
    if (kind != 1 && kind != 2) return Invalid("unknown kind of record {}", kind);
    PLANREG_TRY(kind == 1 ? TakeModelRecord(&hex, &entry->data_parallel_model)
                          : TakeModelRecord(&hex, &entry->stream_k_model));
  }
  return {};
}

Status ParsePlanField(std::string_view key, std::string_view value, PlanEntry* entry) {
  const std::map<std::string_view, bool*> flags = {{"dw", &entry->is_depthwise},
                                                   {"2d", &entry->uses_2d_access},
                                                   {"stream_k", &entry->is_stream_k}};
  if (const auto flag = flags.find(key); flag != flags.end()) {
    PLANREG_ASSIGN(const size_t choice, ChoosePlanWord(value, "0 1 false true"));
    *flag->second = choice % 2 == 1;
  } else if (const Result<size_t> slot = ChoosePlanWord(key, "src wei dst"); slot.ok()) {
    return ParsePlanTensor(value, static_cast<internal::Slot>(*slot), &entry->tensors[*slot]);
  } else if (key == "iter" || key == "tg") {
    const PlanProduct product = PlanProductOf(entry->direction);
    return ParsePlanTile(value, fmt::format("g {} {} {}", product.m, product.n, product.k),
                         key == "iter" ? &entry->iteration_tile : &entry->group_tile);
  } else if (key == "simd" || key == "regs") {
    PLANREG_ASSIGN((key == "simd" ? entry->simd : entry->registers), ParsePlanNumber(value, 1));
  } else if (key == "hw") {
    PLANREG_ASSIGN(entry->generation, ParseXeGeneration(value));
  } else if (key == "fma") {
    PLANREG_ASSIGN(const size_t choice, ChoosePlanWord(value, "mad dpas"));
    entry->uses_dpas = choice == 1;
  } else if (key == "bias") {
    PLANREG_ASSIGN(const DataType type, internal::ParseDataType(value));
    entry->has_bias = type != DataType::kNone;
  } else if (key == "prefetch") {
    return ParsePlanPrefetch(value, &entry->prefetch_distance);
  } else if (key == "spec") {
    return ParsePlanSpec(value, entry);
  } else if (key == "ext") {
    return ParsePlanExtensions(value, entry);
  } else if (key == "model") {
    return ParsePlanModel(value, entry);
  }
  return {};  // The other keys have no bearing on the choice.
}

}  // namespace

Result<XeGeneration> ParseXeGeneration(std::string_view word) {
  PLANREG_ASSIGN(const size_t choice, ChoosePlanWord(word, "xehpc xe2 xe3"));
  return static_cast<XeGeneration>(choice);
}

Result<PlanEntry> ParsePlanEntry(std::string_view line) {
  constexpr Direction kDirections[] = {Direction::kForward, Direction::kBackwardData,
                                       Direction::kBackwardWeights};
  PLANREG_ASSIGN(const PlanFields fields, SplitPlanFields(line));
  PLANREG_ASSIGN(const size_t pass,
                 At("prop", ChoosePlanWord(fields.at("prop"), "fwd bwd_d bwd_w")));
  PlanEntry entry{.direction = kDirections[pass]};
  for (const auto& [key, value] : fields) PLANREG_TRY(At(key, ParsePlanField(key, value, &entry)));
  if (!entry.is_stream_k && !entry.data_parallel_model) {
    return Invalid("model: it has no data-parallel record");
  }
  if ((entry.is_stream_k || entry.HasStreamKTwin()) && !entry.stream_k_model) {
    return Invalid("model: it has no Stream-K record");
  }
  if (entry.is_depthwise) entry.fixed_sizes.insert({{"ic", 1}, {"oc", 1}});
  if (entry.direction == Direction::kBackwardData) {
    entry.fixed_sizes.insert({{"sd", 1}, {"sh", 1}, {"sw", 1}});
  }
  return entry;
}

PlanProduct PlanProductOf(Direction direction) {
  using enum internal::Slot;
  if (direction == Direction::kBackwardData) {
    return {{kDst, kWei, kSrc}, "mb id ih iw", "ic", "oc kd kh kw"};
  }
  if (direction == Direction::kBackwardWeights) {
    return {{kSrc, kDst, kWei}, "ic kd kh kw", "oc", "mb od oh ow"};
  }
  return {{kSrc, kWei, kDst}, "mb od oh ow", "oc", "ic kd kh kw"};
}

}  // namespace planreg::importer
