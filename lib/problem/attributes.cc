#include "lib/problem/attributes.h"

#include <algorithm>
#include <cmath>

#include "lib/base/error.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

using AttributeFields = std::vector<std::string_view>;

constexpr std::string_view kOtherPostOps =
    "abs bounded_relu brelu div dw dw_k3s1p1 dw_k3s2p1 elu eq exp ge gt hardsigmoid hardswish le "
    "linear log logistic logsigmoid lt max min mish ne pow prelu round select soft_relu sqrt "
    "square srelu sub tanh";

// A '+' before a digit is the sign of a number or an exponent.
std::vector<std::string_view> SplitSteps(std::string_view text) {
  std::vector<std::string_view> steps;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && (text[i] != '+' || (i + 1 < text.size() && IsDigit(text[i + 1])))) {
      continue;
    }
    steps.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return steps;
}

std::string PrintConstant(float value) {
  std::string text = fmt::format("{}", value);
  std::erase(text, '+');  // benchdnn would end the step there.
  return text;
}

// The mask, over the dimensions of dst, of an operand with this granularity; -1 if it has none.
int64_t MaskOf(const ProblemData& data, Granularity granularity) {
  const int rank = OperationOf(data).tensor(data, kDstSlot).rank;
  const bool has_rows = OperationOf(data).has_rows;
  if (granularity == Granularity::kCommon) return 0;
  if (granularity == Granularity::kPerChannel) return has_rows ? 1 << (rank - 1) : 2;
  if (granularity == Granularity::kPerRow) return has_rows ? 1 << (rank - 2) : -1;
  if (granularity == Granularity::kPerMatrix) return has_rows ? 3 << (rank - 2) : -1;
  return rank > 0 ? (1 << rank) - 1 : -1;
}

// A policy or a number, for an operand that is broadcast over dst.
Result<Granularity> ParseMask(const ProblemData& data, std::string_view text) {
  using enum Granularity;
  if (text == "common" || text == "host_scalar") return kCommon;
  if (text == "per_oc") return kPerChannel;
  if (text == "per_tensor") return kPerTensor;
  if (text == "per_matrix") return kPerMatrix;
  std::optional<int64_t> mask = ToInteger(text);
  if (text.starts_with("per_dim_") && HasWord("0 1 2 3 01", text.substr(8))) {
    mask = 0;
    for (const char digit : text.substr(8)) *mask |= 1 << (digit - '0');
  }
  if (!mask && text != "per_ocic" && text != "mx") {
    return Invalid("{} is not a mask: a number, common, per_oc or per_tensor", Quoted(text));
  }
  if (mask.value_or(0) < 0) return Invalid("a mask cannot be negative");

  // An exact match comes first. After that, dimensions of size 1 make no difference.
  const UserTensor dst = OperationOf(data).tensor(data, kDstSlot);
  int64_t long_axes = dst.rank == 0 ? -1 : 0;
  for (int axis = 0; axis < dst.rank; ++axis) long_axes |= int64_t{dst.dims[axis] != 1} << axis;
  const auto matches = [&](Granularity granularity, int64_t relevant) {
    const int64_t own = MaskOf(data, granularity);
    return mask && own >= 0 && ((*mask ^ own) & relevant) == 0;
  };
  for (const int64_t relevant : {int64_t{-1}, long_axes}) {
    for (const Granularity granularity : {kCommon, kPerChannel, kPerRow, kPerTensor}) {
      if (matches(granularity, relevant)) return granularity;
    }
  }
  if (matches(kPerMatrix, long_axes)) return kPerMatrix;
  return Error(StatusCode::kUnsupported,
               "the mask {} is not common, per channel, per matmul row or matrix, or per tensor",
               text);
}

// Where a size of 1 makes a matrix's mask mean something simpler, only its word parses back.
std::string PrintMask(const ProblemData& data, Granularity granularity) {
  const std::string mask = std::to_string(MaskOf(data, granularity));
  const bool is_ambiguous =
      granularity == Granularity::kPerMatrix && *ParseMask(data, mask) != granularity;
  return is_ambiguous ? "per_matrix" : mask;
}

Status ParseConstants(const AttributeFields& fields, std::initializer_list<float*> targets) {
  size_t i = 1;
  for (float* target : targets) {
    if (i == fields.size()) break;
    const std::optional<float> value = ToFloat(fields[i]);
    if (!value) return Invalid("{} is not a number", Quoted(fields[i]));
    *target = *value;
    ++i;
  }
  return {};
}

Status CheckMatrixTag(const ProblemData& data, std::string_view text) {
  UserTensor matrix = OperationOf(data).tensor(data, kDstSlot);
  PLANREG_ASSIGN(Layout tag, Layout::Parse(text));
  if (tag.is_any() || !OperationOf(data).has_rows) return {};
  PLANREG_ASSIGN(tag, ResolveLayout(tag, matrix.rank));
  std::fill_n(matrix.dims.begin(), matrix.rank - 2, 1);
  if (SameOffsets(tag, *ResolveLayout(Layout::Plain(), matrix.rank), matrix.dims)) return {};
  return Error(StatusCode::kUnsupported, "an operand that all batches share must be row-major");
}

// A per-tensor operand is laid out like dst, so its tag settles a layout that was left open.
Status ParseBinaryOperand(const ProblemData& data, const AttributeFields& fields,
                          Layout& dst_layout, PostOp& op) {
  if (fields.size() < 2) return Invalid("{0} needs its operand's type, as in {0}:f32", fields[0]);
  PLANREG_ASSIGN(op.operand_type, ParseDataType(fields[1]));
  PLANREG_ASSIGN(op.granularity, ParseMask(data, fields.size() > 2 ? fields[2] : "common"));
  if (fields.size() < 4) return {};
  if (op.granularity == Granularity::kPerMatrix) return CheckMatrixTag(data, fields[3]);
  if (op.granularity != Granularity::kPerTensor) return {};

  const UserTensor dst = OperationOf(data).tensor(data, kDstSlot);
  const Result<Layout> tag = Layout::Parse(fields[3]);
  if (tag.ok() && dst_layout.is_any() && dst.rank > 0 && dst.strides == nullptr) dst_layout = *tag;
  if (tag.ok() && (tag->is_any() || *tag == dst_layout)) return {};
  if (tag.ok() && dst.rank > 0 && !dst_layout.is_any()) {
    PLANREG_ASSIGN(const Layout own, ResolveLayout(*tag, dst.rank));
    if (SameOffsets(own, *ResolveLayout(dst_layout, dst.rank), dst.dims)) return {};
  }
  return Error(StatusCode::kUnsupported, "a per-tensor operand must have the layout of dst");
}

Result<PostOp> ParsePostOp(const ProblemData& data, std::string_view step, Layout& dst_layout) {
  const AttributeFields fields = SplitAt(step, ':');
  std::string_view name = fields[0];
  for (const std::string_view prefix : {"eltwise_", "binary_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "clip_v2") name = "clip";
  if (name == "gelu") name = "gelu_tanh";
  PostOp op = {ValueFor<PostOpKind>(kPostOpWords, name).value_or(PostOpKind::kNone)};
  if (op.kind == PostOpKind::kNone) {
    if (!HasWord(kOtherPostOps, name) && !name.ends_with("_dst") && !name.ends_with("_for_bwd")) {
      return Invalid("unknown post-op {}", Quoted(name));
    }
    return Error(StatusCode::kUnsupported, "there is no post-op {}", Quoted(name));
  }
  if (fields.size() > 4) return Invalid("the post-op {} has too many fields", Quoted(step));

  if (HasOperand(op.kind)) {
    PLANREG_TRY(ParseBinaryOperand(data, fields, dst_layout, op));
  } else if (op.kind != PostOpKind::kSum) {
    PLANREG_TRY(ParseConstants(fields, {&op.alpha, &op.beta, &op.scale}));
  } else {
    PLANREG_TRY(ParseConstants(fields, {&op.scale, &op.beta}));
    PLANREG_ASSIGN(const DataType type, ParseDataType(fields.size() > 3 ? fields[3] : "undef"));
    if (type != DataType::kNone && type != data.traits.dst_type) {
      return Error(StatusCode::kUnsupported, "sum cannot read dst as another type");
    }
  }
  return op;
}

// One step of scales or zero points: "src:common:0.5", "wei:per_oc", "wei:per_oc:f32".
template <typename T>
Status ParseQuantization(const ProblemData& data, const AttributeFields& fields,
                         Quantization<T>& operand) {
  constexpr bool kIsScale = std::is_same_v<T, float>;
  if (fields.size() < 2) return Invalid("expected a policy, as in {}:common:2", fields[0]);
  if (fields[0] == "wei" && !HasWord("common host_scalar 0 per_oc", fields[1])) {
    // A mask for the weights counts their dimensions, not those of dst.
    const UserTensor weights = OperationOf(data).tensor(data, kWeiSlot);
    const int64_t per_channel = OperationOf(data).has_rows
                                    ? MaskOf(data, Granularity::kPerChannel)
                                    : (weights.rank > 0 && weights.natural[0] == 0 ? 3 : 1);
    if (ToInteger(fields[1]) != per_channel) {
      Status status = ParseMask(data, fields[1]).status();
      if (status.code() == StatusCode::kInvalidArgument) return status;
      return Error(StatusCode::kUnsupported, "weights take only common and per_oc");
    }
    operand.granularity = Granularity::kPerChannel;
  } else {
    PLANREG_ASSIGN(operand.granularity, ParseMask(data, fields[1]));
  }

  operand.value = kIsScale ? 1 : 0;
  for (size_t i = 2; i < fields.size(); ++i) {
    std::string_view field = fields[i];
    if (field.ends_with('*')) field.remove_suffix(1);  // Older files mark run-time values so.
    if (const Result<DataType> type = ParseDataType(field); type.ok()) {
      if (*type == (kIsScale ? DataType::kF32 : DataType::kS32)) continue;
      return Error(StatusCode::kUnsupported, "the values must be {}", kIsScale ? "f32" : "s32");
    }
    if (i > 2) return Error(StatusCode::kUnsupported, "values for groups are not available");
    const std::optional<double> value = ToDouble(field);
    if (!value ||
        (!kIsScale && (*value != std::trunc(*value) || *value < INT32_MIN || *value > INT32_MAX))) {
      return Invalid("{} is not {}", Quoted(field), kIsScale ? "a number" : "a 32-bit integer");
    }
    operand.value =
        kIsScale ? static_cast<T>(ToFloat(field).value_or(NAN)) : static_cast<T>(*value);
  }
  return {};
}

// A null target is a tensor that cannot have the attribute.
template <typename T>
Status ParseQuantizations(const ProblemData& data, std::string_view text,
                          const std::array<Quantization<T>*, kSlotCount>& targets) {
  for (const std::string_view step : SplitSteps(text)) {
    const AttributeFields fields = SplitAt(step, ':');
    const auto slot = ValueFor<int>(kSlotNames, fields[0] == "src0" ? "src" : fields[0]);
    if (!slot && fields[0] != "src1" && !fields[0].starts_with("attr_post_op_dw")) {
      return Invalid("expected src, wei or dst, but found {}", Quoted(fields[0]));
    }
    if (!slot || targets[*slot] == nullptr) {
      return Error(StatusCode::kUnsupported, "{} cannot have them", Quoted(fields[0]));
    }
    PLANREG_TRY(ParseQuantization(data, fields, *targets[*slot]));
  }
  return {};
}

template <typename T>
void PrintQuantization(std::string_view tensor, const Quantization<T>& operand, std::string& text) {
  if (operand.granularity == Granularity::kNone) return;
  text += fmt::format("{}{}:", text.empty() ? "" : "+", tensor);
  if (operand.granularity != Granularity::kCommon) {
    text += "per_oc";
  } else if constexpr (std::is_same_v<T, float>) {
    text += "common:" + PrintConstant(operand.value);
  } else {
    text += fmt::format("common:{}", operand.value);
  }
}

// The fields after a post-op's name, without the trailing ones that have their defaults.
std::vector<std::string> PostOpFields(const ProblemData& data, const PostOp& op) {
  if (HasOperand(op.kind)) {
    std::vector<std::string> fields = {std::string(ToString(op.operand_type))};
    if (op.granularity == Granularity::kPerTensor) fields.emplace_back("per_tensor");
    // For a batched matmul, benchdnn's versions disagree on what per_oc means.
    const int64_t mask = MaskOf(data, op.granularity);
    if (op.granularity != Granularity::kCommon && op.granularity != Granularity::kPerTensor) {
      const bool is_plain = op.granularity == Granularity::kPerChannel && mask == 2;
      fields.push_back(is_plain ? "per_oc" : PrintMask(data, op.granularity));
    }
    return fields;
  }
  using Constants = std::vector<std::pair<float, float>>;  // Values and their defaults.
  Constants constants = op.kind == PostOpKind::kSum
                            ? Constants{{op.scale, 1}, {op.beta, 0}}
                            : Constants{{op.alpha, 0}, {op.beta, 0}, {op.scale, 1}};
  while (!constants.empty() && constants.back().first == constants.back().second) {
    constants.pop_back();
  }
  std::vector<std::string> fields;
  for (const auto& constant : constants) fields.push_back(PrintConstant(constant.first));
  return fields;
}

}  // namespace

Status ParsePostOps(const ProblemData& data, std::string_view text, Traits& traits) {
  const std::vector<std::string_view> steps = SplitSteps(text);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (i == kMaxPostOps) {
      return Error(StatusCode::kUnsupported, "a chain holds at most {} post-ops", kMaxPostOps);
    }
    PLANREG_ASSIGN(traits.post_ops[i], ParsePostOp(data, steps[i], traits.dst_layout));
  }
  return {};
}

Status ParseScales(const ProblemData& data, std::string_view text, Traits& traits) {
  return ParseQuantizations<float>(data, text,
                                   {&traits.src_scale, &traits.wei_scale, &traits.dst_scale});
}

Status ParseZeroPoints(const ProblemData& data, std::string_view text, Traits& traits) {
  return ParseQuantizations<int32_t>(data, text,
                                     {&traits.src_zero_point, nullptr, &traits.dst_zero_point});
}

Status ParseBiasMask(const ProblemData& data, std::string_view text, Traits& traits) {
  if (traits.bias_type == DataType::kNone) return {};
  PLANREG_ASSIGN(traits.bias_granularity, ParseMask(data, text));
  return {};
}

std::string PrintPostOps(const ProblemData& data) {
  std::string text;
  for (int i = 0; i < data.canonical.traits.post_op_count; ++i) {
    const PostOp& op = data.traits.post_ops[i];
    text += fmt::format("{}{}", i == 0 ? "" : "+", WordFor(kPostOpWords, op.kind));
    for (const std::string& field : PostOpFields(data, op)) text += ':' + field;
  }
  return text;
}

std::string PrintScales(const ProblemData& data) {
  std::string text;
  PrintQuantization("src", data.traits.src_scale, text);
  PrintQuantization("wei", data.traits.wei_scale, text);
  PrintQuantization("dst", data.traits.dst_scale, text);
  return text;
}

std::string PrintZeroPoints(const ProblemData& data) {
  std::string text;
  PrintQuantization("src", data.traits.src_zero_point, text);
  PrintQuantization("dst", data.traits.dst_zero_point, text);
  return text;
}

std::string PrintBiasMask(const ProblemData& data) {
  if (data.traits.bias_type == DataType::kNone) return "";
  const std::string mask = PrintMask(data, data.traits.bias_granularity);
  return mask == kDefaultBiasMask ? "" : mask;
}

}  // namespace planreg::internal
