#include "tests/importer/readers/onnx_text.h"

#include <onnx/defs/parser.h>

#include <stdexcept>

namespace planreg::testing {

std::string OnnxModelBytes(const std::string& text, int opset) {
  const std::string source =
      "<ir_version: 8, opset_import: [\"\" : " + std::to_string(opset) + "]>\n" + text;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, source.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (!input.name().starts_with("w_")) continue;
    onnx::TensorProto& weights = *model.mutable_graph()->add_initializer();
    weights.set_name(input.name());
    weights.set_data_type(input.type().tensor_type().elem_type());
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      weights.add_dims(dim.dim_value());
    }
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    onnx::StringStringEntryProto& location = *weights.add_external_data();
    location.set_key("location");
    location.set_value("absent.bin");
  }
  return model.SerializeAsString();
}

}  // namespace planreg::testing
