// From an operation, options and a descriptor to a problem.
#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/attributes.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/operations/batch_norm.h"
#include "lib/problem/text.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg {
namespace internal {
namespace {

constexpr size_t kMaxProblemText = 65536;

std::string Spelling(const Option& option) {
  return Quoted(fmt::format("--{}={}", option.name, option.value));
}

// `--cfg` runs three types together: "u8s8f32".
std::vector<std::string_view> SplitJoinedTypes(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(words.back().size())) {
    const auto* word = std::find_if(kTypeWords.begin() + 1, kTypeWords.end(),
                                    [&](std::string_view type) { return rest.starts_with(type); });
    if (word == kTypeWords.end()) return {text};
    words.push_back(*word);
  }
  return words;
}

Status ParseTypes(std::string_view text, Traits& traits) {
  const bool is_winograd = text.ends_with("_wino");
  if (is_winograd) text.remove_suffix(5);
  const std::vector<std::string_view> words =
      text.find(':') == std::string_view::npos ? SplitJoinedTypes(text) : SplitAt(text, ':');
  if (words.size() != 1 && words.size() != 3) return Invalid("expected one type, or src:wei:dst");
  PLANREG_ASSIGN(traits.src_type, ParseDataType(words.front()));
  PLANREG_ASSIGN(traits.wei_type, ParseDataType(words[words.size() / 2]));
  PLANREG_ASSIGN(traits.dst_type, ParseDataType(words.back()));
  if (is_winograd) return Error(StatusCode::kUnsupported, "there are no Winograd kernels");
  return {};
}

// Comes after the types, on which the bias of FWD_B and BWD_WB depends.
Status ParseDirection(std::string_view text, Traits& traits) {
  if (text == "fwd_b" || text == "bwd_wb") {
    traits.bias_type = traits.src_type == DataType::kF64 ? DataType::kF64 : DataType::kF32;
    text = text == "fwd_b" ? "fwd_d" : "bwd_w";
  }
  for (size_t i = 0; i < kDirectionWords.size(); ++i) {
    traits.direction = static_cast<Direction>(i);
    if (LowerCase(ToString(traits.direction)) == text) return {};
  }
  return Invalid("expected FWD_B, FWD_D, FWD_I, BWD_D, BWD_W, BWD_WB or BWD_DW");
}

Status ParseMathMode(std::string_view text, Traits& traits) {
  // The flag only extends the permission to integer problems, and permission need not be used.
  const std::vector<std::string_view> fields = SplitAt(text, ':');
  if (fields.size() == 1 || (fields.size() == 2 && HasWord("true false 1 0", fields[1]))) {
    for (size_t i = 0; i < kMathModeWords.size(); ++i) {
      traits.math_mode = static_cast<MathMode>(i);
      if (ToString(traits.math_mode) == fields[0]) return {};
    }
  }
  return Invalid("expected strict, tf32, bf16, f16 or any");
}

// Applies an option that needs the shape, or that can be left out if it is unsupported.
Status ParseAttribute(const ProblemData& data, const Option& option, Traits& traits) {
  const std::string value = LowerCase(option.value);
  const std::string& key = option.key;
  if (key == "bia-mask") return ParseBiasMask(data, value, traits);
  if (key == "attr-post-ops") return ParsePostOps(data, value, traits);
  if (key == "attr-scales") return ParseScales(data, value, traits);
  if (key == "attr-zero-points") return ParseZeroPoints(data, value, traits);
  if (key == "attr-fpmath") return ParseMathMode(value, traits);
  if (key == "attr-deterministic") {
    if (!HasWord("true false 1 0", value)) return Invalid("expected true or false");
    traits.deterministic = value == "true" || value == "1";
    return {};
  }
  if (key == "alg") {
    const std::string_view name = std::string_view(value).substr(value.find('_') + 1);
    if (name == "direct" || name == "auto") return {};
    if (!HasWord("wino winograd", name)) return Invalid("expected direct, auto or wino");
    return Error(StatusCode::kUnsupported, "there are no Winograd kernels");
  }
  const bool asks_for_nothing =
      (key == "attr-acc-mode" && value == "strict") ||
      (key == "runtime-dims-masks" && value.find_first_not_of("0:") == std::string::npos);
  if (asks_for_nothing) return {};
  return Error(StatusCode::kUnsupported, "problems have no such attribute");
}

// Whether it is "name=value", and no option or quoted name.
bool IsKeyWord(std::string_view word) {
  return !word.starts_with('-') && word.find('=') < word.find('"');
}

struct NamedDescriptor {
  std::string_view descriptor;
  std::string name;
  int64_t count = 1;
};

Result<NamedDescriptor> SplitName(const Operation& operation, std::string_view word) {
  // No built-in key has an n in it, but a custom dimension may.
  const size_t start = operation.is_custom() ? word.find("n\"") : word.find_first_of("nN");
  NamedDescriptor named = {word.substr(0, start)};
  if (start == std::string_view::npos) return named;
  // The _ that may come before a name is no part of a label.
  if (operation.is_custom() && named.descriptor.ends_with('_') &&
      named.descriptor.find('=') != std::string_view::npos)
    named.descriptor.remove_suffix(1);
  named.name = word.substr(start + 1);
  std::erase(named.name, '"');
  const size_t star = named.name.find_last_not_of("0123456789");
  if (star != std::string::npos && named.name[star] == '*' && star + 1 < named.name.size()) {
    named.count = ToInteger(named.name.substr(star + 1)).value_or(INT64_MAX);
    if (named.count > kMaxDimension) return Invalid("the count must stay below 2^31");
    named.name.resize(star);
  }
  return named;
}

// Works through a problem's options, and collects those that are unsupported.
class OptionReader {
 public:
  explicit OptionReader(std::string_view operation_name)
      : operation_name_(operation_name), operation_(OperationNamed(operation_name)) {}

  Result<ParsedProblem> Read(std::span<const Option> options, std::string_view word) {
    PLANREG_TRY(Collect(options));
    Traits traits;
    ShapeText shape = {.operation = operation_name_};
    PLANREG_TRY(ReadBasicTraits(traits));
    PLANREG_TRY(ReadShapeOptions(shape));

    const auto failure = [&](const Status& status) {
      return At(fmt::format("{} {}", operation_name_, Quoted(word)), status);
    };
    Result<NamedDescriptor> named = SplitName(operation_, word);
    if (!named.ok()) return failure(named.status());
    shape.descriptor = named->descriptor;
    Result<Problem> problem = operation_.parse(shape, traits);
    if (!problem.ok() && !operation_.is_custom() && IsKeyWord(word)) {
      return failure(
          Invalid("{} is built in, and takes benchdnn's descriptor; name=value is for an operation "
                  "of your own, which needs another name",
                  operation_name_));
    }
    if (!problem.ok()) return failure(problem.status());

    for (const Option* option : pending_) {
      traits = problem->traits();
      Status status = ParseAttribute(ProblemAccess::Data(*problem), *option, traits);
      if (status.ok()) {
        const Result<Problem> changed = WithTraits(*problem, traits);
        if (changed.ok()) problem = changed;
        status = changed.status();
      }
      PLANREG_TRY(SetAsideIfUnsupported(*option, status));
    }
    return ParsedProblem{*problem, std::move(named->name), named->count, std::move(unsupported_),
                         reasons_.empty() ? Status() : Status(StatusCode::kUnsupported, reasons_)};
  }

 private:
  Status Collect(std::span<const Option> options) {
    if (HasWord(operation_.options, "bia-mask")) pending_.push_back(&default_mask_);
    for (const Option& option : options) {
      if (!ChangesProblem(option)) continue;
      if (option.value.find(',') != std::string::npos) {
        return Invalid("{}: a list makes several problems, and one is expected", Spelling(option));
      }
      Take(option.key);
      if (option.value.empty()) {
        if (option.key == default_mask_.key) pending_.push_back(&default_mask_);
        continue;
      }
      if (!TakesOption(operation_name_, option)) {
        return Invalid("{} does not apply to {}", Spelling(option), operation_name_);
      }
      pending_.push_back(&option);
    }
    return {};
  }

  // Removes the option from those still to be read. Null if it is not among them.
  const Option* Take(std::string_view key) {
    const auto found = std::find_if(pending_.begin(), pending_.end(),
                                    [&](const Option* option) { return option->key == key; });
    if (found == pending_.end()) return nullptr;
    const Option* option = *found;
    pending_.erase(found);
    return option;
  }

  Status SetAsideIfUnsupported(const Option& option, const Status& status) {
    if (status.ok()) return status;
    if (status.code() != StatusCode::kUnsupported) return At(Spelling(option), status);
    unsupported_.push_back(option);
    reasons_ += fmt::format("{}{} is not supported: {}", reasons_.empty() ? "" : "; ",
                            Spelling(option), status.message());
    return {};
  }

  Status ReadBasicTraits(Traits& traits) {
    traits.src_layout = operation_.default_layout;
    if (const Option* option = Take("flags")) {
      PLANREG_ASSIGN(traits.batch_norm, At(Spelling(*option), ParseBatchNormFlags(option->value)));
    }
    if (const Option* option = Take("dt")) {
      PLANREG_TRY(SetAsideIfUnsupported(*option, ParseTypes(LowerCase(option->value), traits)));
    }
    if (const Option* option = Take("bia-dt")) {
      PLANREG_ASSIGN(traits.bias_type, At(Spelling(*option), ParseDataType(option->value)));
    }
    if (const Option* option = Take("dir")) {
      Status status = ParseDirection(LowerCase(option->value), traits);
      if (status.ok() && traits.direction == Direction::kBackward && operation_.is_product) {
        traits.direction = Direction::kBackwardWeights;
        status = Error(StatusCode::kUnsupported, "it is two problems, BWD_D and BWD_W");
      }
      PLANREG_TRY(SetAsideIfUnsupported(*option, status));
    } else {
      PLANREG_TRY(ParseDirection(LowerCase(operation_.default_direction), traits));
    }
    for (const auto& [key, layout] : {std::pair{"stag", &traits.src_layout},
                                      {"tag", &traits.src_layout},
                                      {"wtag", &traits.wei_layout},
                                      {"dtag", &traits.dst_layout}}) {
      if (const Option* option = Take(key)) {
        const Result<Layout> tag = Layout::Parse(option->value);
        if (tag.ok()) *layout = *tag;
        PLANREG_TRY(SetAsideIfUnsupported(*option, tag.status()));
      }
    }
    return {};
  }

  Status ReadShapeOptions(ShapeText& shape) {
    if (const Option* option = Take("mb")) {
      shape.batch = ToInteger(option->value).value_or(-1);
      if (!IsDimension(shape.batch, 0)) {
        return Invalid("{}: expected a whole number below 2^31", Spelling(*option));
      }
    }
    if (const Option* option = Take("strides")) shape.strides = option->value;
    return {};
  }

  const std::string_view operation_name_;
  const Operation& operation_;
  const Option default_mask_ = {"bia-mask", "bia_mask", std::string(kDefaultBiasMask)};
  std::vector<const Option*> pending_;
  std::vector<Option> unsupported_;
  std::string reasons_;
};

}  // namespace

Result<ParsedProblem> ParseProblem(std::string_view operation, std::span<const Option> options,
                                   std::string_view descriptor) {
  return OptionReader(operation).Read(options, descriptor);
}

Result<ParsedProblem> ParseProblem(std::string_view text) {
  if (text.size() > kMaxProblemText) {
    return Error(StatusCode::kLimitExceeded, "a problem's text may be {} bytes long at most",
                 kMaxProblemText);
  }
  const std::vector<std::string_view> words = SplitWords(text);
  std::string operation = words.empty() ? "" : LowerCase(words.front());
  if (operation.starts_with("--") && IsBuiltInOperation(operation.substr(2))) operation.erase(0, 2);
  const bool is_word = std::ranges::all_of(
      operation, [](char c) { return IsLower(c) || IsDigit(c) || c == '_' || c == '.'; });
  // Keys may come before options too.
  const bool has_keys = std::ranges::any_of(words, IsKeyWord) &&
                        (!IsBuiltInOperation(operation) || IsKeyWord(words.back()));
  if (words.size() < 2 || !is_word || (words.back().starts_with("--") && !has_keys)) {
    return Invalid(
        "{}: expected an operation, its options and then a descriptor, as in "
        "'conv --dir=FWD_I mb8ic64ih56oc64kh3ph1' or 'softmax rows=37 cols=1000'",
        Quoted(text));
  }
  std::vector<Option> options;
  std::string descriptor;
  for (size_t i = 1; i < words.size(); ++i) {
    const bool is_last = i + 1 == words.size();
    if (words[i].starts_with("--") || (words[i].starts_with('-') && !is_last)) {
      PLANREG_ASSIGN(options.emplace_back(), ParseOption(words[i]));
    } else if (has_keys || is_last) {
      descriptor.append(descriptor.empty() ? "" : " ").append(words[i]);
    } else {
      return Invalid("{}: expected one descriptor, but {} is followed by more", Quoted(text),
                     Quoted(words[i]));
    }
  }
  return ParseProblem(operation, options, descriptor);
}

}  // namespace internal

Result<Problem> Problem::Parse(std::string_view text) {
  const Result<internal::ParsedProblem> parsed = internal::ParseProblem(text);
  if (!parsed.ok()) return parsed.status();
  if (!parsed->refusal.ok()) return parsed->refusal;
  return parsed->problem;
}

}  // namespace planreg
