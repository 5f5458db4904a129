#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "importer/readers/onnx/onnx_profile.h"
#include "importer/readers/onnx/onnx_protos.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {

// A tensor without a shape holds the reason.
using OnnxTensors = std::unordered_map<std::string, Result<OnnxTensor>>;

// The tensors of a graph or a function's body.
struct OnnxScope {
  int opset = 1;
  int depth = 0;
  const OnnxScope* outer = nullptr;       // A branch sees the tensors around it.
  const onnx::NodeProto* call = nullptr;  // These two are set within a function.
  const OnnxFunction* function = nullptr;
  size_t end_of_calls = SIZE_MAX;  // In a body, the order of its owner's call in the profile.
  OnnxTensors tensors;
  std::unordered_map<std::string, const onnx::TypeProto*> declared;
  std::set<std::string> absent;  // A function's inputs that the call leaves out.
  // For each tensor its only reader, or null.
  std::unordered_map<std::string_view, const onnx::NodeProto*> readers;

  OnnxScope Inner(const ProfiledCall* owner) const {
    return {opset, depth + 1, this, call, function, owner != nullptr ? owner->order : end_of_calls};
  }

  // Null for an optional input that is absent.
  Result<const OnnxTensor*> Find(const std::string& name) const {
    if (name.empty() || absent.contains(name)) return nullptr;
    if (const auto found = tensors.find(name); found != tensors.end()) {
      if (!found->second.ok()) return found->second.status();
      return &*found->second;
    }
    if (outer != nullptr) return outer->Find(name);
    return internal::Invalid("no earlier node makes the tensor {}", internal::Quoted(name));
  }

  Result<OnnxTensor> Copy(const std::string& name) const {
    PLANREG_ASSIGN(const OnnxTensor* tensor, Find(name));
    if (tensor == nullptr) return internal::Invalid("an output has no name");
    return *tensor;
  }
};

}  // namespace planreg::importer
