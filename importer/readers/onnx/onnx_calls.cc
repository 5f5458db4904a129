#include "importer/readers/onnx/onnx_calls.h"

#include <fmt/core.h>

#include <string_view>

namespace planreg::importer {

std::vector<std::string> ProfiledNames(const OnnxNodes& nodes, const std::string& function) {
  std::vector<std::string> names;
  size_t index = 0;
  for (const onnx::NodeProto& node : nodes) {
    std::string& name = names.emplace_back();
    if (node.op_type() == "Constant") continue;
    name = !function.empty()     ? fmt::format("{}{}_{}", kInlinedPrefix, function, node.name())
           : node.name().empty() ? fmt::format("{}_{}", node.op_type(), index)
                                 : node.name();
    ++index;
  }
  return names;
}

std::vector<std::pair<std::string, const OnnxTensor*>> PairTensors(
    const google::protobuf::RepeatedPtrField<std::string>& names,
    const std::vector<OnnxTensor>& tensors, bool only_first) {
  std::vector<std::pair<std::string, const OnnxTensor*>> pairs;
  size_t given = 0;
  for (const std::string& name : names) {
    if (!name.empty() && given++ < tensors.size()) pairs.emplace_back(name, &tensors[given - 1]);
  }
  if (pairs.size() > 1 && (only_first || given != tensors.size())) pairs.resize(1);
  return pairs;
}

// On x86, a convolution becomes one in a blocked layout. That is named after its output, which is
// that of the last of the few nodes that were fused into it.
RunCursor::RunCursor(const ProfiledRun* run, const onnx::GraphProto& graph) : run_(run) {
  constexpr std::string_view kSuffix = "_nchwc";
  constexpr int kMaxFusedNodes = 4;
  if (run == nullptr) return;
  const std::vector<std::string> names = ProfiledNames(graph.node(), "");
  std::map<std::string_view, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) producers[output] = i;
  }
  for (const auto& [name, calls] : run->calls) {
    if (!name.ends_with(kSuffix) || calls[0].operation != "Conv") continue;
    std::string_view tensor = std::string_view(name).substr(0, name.size() - kSuffix.size());
    for (int step = 0; step <= kMaxFusedNodes && producers.contains(tensor); ++step) {
      const int index = producers.at(tensor);
      const onnx::NodeProto& node = graph.node(index);
      if (node.op_type().ends_with("Conv")) {
        if (!run->calls.contains(names[index])) renamed_.emplace(names[index], name);
        break;
      }
      if (node.input_size() > 0) tensor = node.input(0);
    }
  }
}

const ProfiledCall* RunCursor::Peek(const std::string& name, size_t end) const {
  if (run_ == nullptr) return nullptr;
  const auto calls = run_->calls.find(renamed_.contains(name) ? renamed_.at(name) : name);
  const size_t next = taken_.contains(name) ? taken_.at(name) : 0;
  if (calls == run_->calls.end() || next == calls->second.size()) return nullptr;
  return calls->second[next].order < end ? &calls->second[next] : nullptr;
}

const ProfiledCall* RunCursor::Take(const std::string& name, size_t end) {
  const ProfiledCall* call = Peek(name, end);
  if (call != nullptr) ++taken_[name];
  return call;
}

bool RunCursor::IsOwnCall(const std::string& name, const onnx::NodeProto& node,
                          const ProfiledCall& call) const {
  return call.operation == node.op_type() && !renamed_.contains(name);
}

std::pair<int, int> RunCursor::CountCalls(const onnx::GraphProto& body, size_t end) const {
  std::pair<int, int> counts;
  for (const std::string& name : ProfiledNames(body.node(), "")) {
    if (!name.empty()) ++(Peek(name, end) != nullptr ? counts.first : counts.second);
  }
  return counts;
}

}  // namespace planreg::importer
