#include "importer/readers/onnx/onnx_protos.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using onnx::TensorProto;

template <typename T, typename Field>
std::vector<double> StoredValues(const TensorProto& proto, const Field& field) {
  if (!proto.has_raw_data()) return {field.begin(), field.end()};
  std::vector<T> raw(std::min<size_t>(proto.raw_data().size() / sizeof(T), kMaxOnnxValues + 1));
  if (!raw.empty()) std::memcpy(raw.data(), proto.raw_data().data(), raw.size() * sizeof(T));
  return {raw.begin(), raw.end()};
}

std::vector<double> StoredValues(const TensorProto& proto) {
  switch (proto.data_type()) {
    case TensorProto::INT64:
      return StoredValues<int64_t>(proto, proto.int64_data());
    case TensorProto::INT32:
      return StoredValues<int32_t>(proto, proto.int32_data());
    case TensorProto::BOOL:
      return StoredValues<uint8_t>(proto, proto.int32_data());
    case TensorProto::FLOAT:
      return StoredValues<float>(proto, proto.float_data());
    case TensorProto::DOUBLE:
      return StoredValues<double>(proto, proto.double_data());
    default:
      return {};
  }
}

bool IsAllZero(const TensorProto& proto) {
  const auto is_zero = [](const auto& values) {
    return !values.empty() &&
           std::all_of(values.begin(), values.end(), [](auto value) { return value == 0; });
  };
  return is_zero(proto.raw_data()) || is_zero(proto.int32_data());
}

// Reads a field by its number, because the installed ONNX may be older than the field.
std::vector<std::string> FieldOf(const google::protobuf::Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  std::vector<std::string> values;
  if (!fields.ParseFromString(message.SerializeAsString())) return values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      values.emplace_back(field.length_delimited());
    }
  }
  return values;
}

std::string TextFieldOf(const google::protobuf::Message& message, int number) {
  const std::vector<std::string> values = FieldOf(message, number);
  return values.empty() ? "" : values.back();
}

constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

}  // namespace

Result<OnnxTensor> ReadOnnxTensor(const TensorProto& proto) {
  OnnxTensor tensor = {static_cast<OnnxType>(proto.data_type()),
                       {proto.dims().begin(), proto.dims().end()}};
  if (std::any_of(tensor.dims.begin(), tensor.dims.end(), [](int64_t size) { return size < 0; })) {
    return internal::Invalid("the tensor {} has a negative size", internal::Quoted(proto.name()));
  }
  tensor.is_zero = IsAllZero(proto);
  const double count = OnnxElementCount(tensor.dims);
  if (count > kMaxOnnxValues) return tensor;
  std::vector<double> values = StoredValues(proto);
  if (static_cast<double>(values.size()) == count) tensor.values = std::move(values);
  return tensor;
}

Result<OnnxTensor> ReadOnnxConstant(const onnx::NodeProto& proto) {
  const OnnxNode node = DescribeOnnxNode(proto);
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    if (attribute.has_t()) return ReadOnnxTensor(attribute.t());
    const std::string& name = attribute.name();
    if (!internal::HasWord("value_int value_ints value_float value_floats", name)) continue;
    const std::vector<double>& values = node.numbers.at(name);
    OnnxTensor tensor = {name.starts_with("value_int") ? OnnxType::kInt64 : OnnxType::kFloat};
    if (name.ends_with('s') || values.size() != 1) tensor.dims = {std::ssize(values)};
    if (std::ssize(values) <= kMaxOnnxValues) tensor.values = values;
    return tensor;
  }
  return internal::Invalid("the constant {} is not a dense tensor", internal::Quoted(node.name));
}

DeclaredTensor ReadOnnxType(const onnx::TypeProto& type,
                            const std::map<std::string, int64_t>& symbols) {
  DeclaredTensor tensor = {static_cast<OnnxType>(type.tensor_type().elem_type())};
  if (!type.tensor_type().has_shape()) return tensor;
  tensor.dims.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    const auto symbol = symbols.find(dim.dim_param());
    const int64_t named = symbol != symbols.end() ? symbol->second : -1;
    tensor.dims->push_back(dim.has_dim_value() ? dim.dim_value() : named);
    if (tensor.dims->back() < 0) tensor.open_symbols.insert(dim.dim_param());
  }
  return tensor;
}

OnnxNode DescribeOnnxNode(const onnx::NodeProto& proto) {
  const bool is_standard = proto.domain().empty() || proto.domain() == "ai.onnx";
  OnnxNode node = {
      is_standard ? proto.op_type() : proto.domain() + '.' + proto.op_type(),
      proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name()};
  for (const std::string& output : proto.output()) node.output_count += output.empty() ? 0 : 1;
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    std::vector<double>& numbers = node.numbers[attribute.name()];
    numbers.assign(attribute.ints().begin(), attribute.ints().end());
    numbers.insert(numbers.end(), attribute.floats().begin(), attribute.floats().end());
    if (attribute.has_i()) numbers = {static_cast<double>(attribute.i())};
    if (attribute.has_f()) numbers = {attribute.f()};
    if (attribute.has_s()) node.texts[attribute.name()] = attribute.s();
    if (attribute.has_t()) {
      const Result<OnnxTensor> tensor = ReadOnnxTensor(attribute.t());
      numbers = tensor.ok() && tensor->values ? *tensor->values : std::vector<double>{NAN};
    }
    // Writers of proto3 leave out a zero.
    const bool is_scalar = attribute.type() == onnx::AttributeProto::INT ||
                           attribute.type() == onnx::AttributeProto::FLOAT;
    if (is_scalar && numbers.empty()) numbers = {0};
  }
  return node;
}

onnx::NodeProto OnnxFunction::Resolve(const onnx::NodeProto& node,
                                      const onnx::NodeProto& call) const {
  onnx::NodeProto resolved = node;
  resolved.clear_attribute();
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const onnx::AttributeProto* value = &attribute;
    if (const std::string& name = attribute.ref_attr_name(); !name.empty()) {
      value = nullptr;
      for (const auto& fallback : defaults) value = fallback.name() == name ? &fallback : value;
      for (const auto& given : call.attribute()) value = given.name() == name ? &given : value;
    }
    if (value != nullptr) (*resolved.add_attribute() = *value).set_name(attribute.name());
  }
  return resolved;
}

OnnxFunctions::OnnxFunctions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    OnnxFunction read = {&function};
    for (const std::string& bytes : FieldOf(function, kFunctionDefaultsField)) {
      if (!read.defaults.emplace_back().ParseFromString(bytes)) read.defaults.pop_back();
    }
    const std::string overload = TextFieldOf(function, kFunctionOverloadField);
    functions_[{function.domain(), function.name()}][overload] = std::move(read);
  }
}

const OnnxFunction* OnnxFunctions::Find(const onnx::NodeProto& call) const {
  const auto overloads = functions_.find({call.domain(), call.op_type()});
  if (overloads == functions_.end()) return nullptr;
  const auto found = overloads->second.find(TextFieldOf(call, kNodeOverloadField));
  return found != overloads->second.end() ? &found->second : nullptr;
}

}  // namespace planreg::importer
