// Finds the calls of a profile that belong to a model's nodes. ONNX Runtime profiles the graph that
// it optimised, in which nodes may be fused, renamed or given another layout.
#pragma once

#include <onnx/onnx_pb.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "importer/readers/onnx/onnx_profile.h"

namespace planreg::importer {

using OnnxNodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// The names that a profile has for the nodes. Empty for constants, which are not run.
std::vector<std::string> ProfiledNames(const OnnxNodes& nodes, const std::string& function);

// Pairs the names of a node's inputs or outputs with the profile's tensors. Where the profile has
// another number of them, only the first can be told.
std::vector<std::pair<std::string, const OnnxTensor*>> PairTensors(
    const google::protobuf::RepeatedPtrField<std::string>& names,
    const std::vector<OnnxTensor>& tensors, bool only_first);

// Hands out each call of a run once, in order.
class RunCursor {
 public:
  // Without a run it finds nothing.
  RunCursor(const ProfiledRun* run, const onnx::GraphProto& graph);

  // The node's next call, if its order is below `end`.
  const ProfiledCall* Peek(const std::string& name, size_t end) const;
  const ProfiledCall* Take(const std::string& name, size_t end);

  // Whether the call is of the node that the model has, and not of a stand-in for it. A stand-in
  // shows only the first input, and may have padded its channels.
  bool IsOwnCall(const std::string& name, const onnx::NodeProto& node,
                 const ProfiledCall& call) const;

  // The nodes of a body that have a call left below `end`, and those that have none.
  std::pair<int, int> CountCalls(const onnx::GraphProto& body, size_t end) const;

  // What would give a tensor the shape that it lacks.
  std::string_view Remedy() const {
    return has_run() ? "write the profile with ORT_DISABLE_ALL, so that it has every node"
                     : "give --profile with an ONNX Runtime profile of the model";
  }
  bool has_run() const { return run_ != nullptr; }
  bool has_taken_any() const { return !taken_.empty(); }

 private:
  const ProfiledRun* run_;
  std::map<std::string, std::string> renamed_;  // From the model's name to the profile's.
  std::map<std::string, size_t> taken_;
};

}  // namespace planreg::importer
