#pragma once

#include <string>

namespace planreg::testing {

// The bytes of a model, from ONNX's text syntax without the header. Inputs whose names start with
// "w_" become weights in an external file that does not exist.
std::string OnnxModelBytes(const std::string& text, int opset = 17);

}  // namespace planreg::testing
