#include "importer/readers/onnx/onnx_walk.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "importer/readers/onnx/onnx_forms.h"
#include "importer/readers/onnx/onnx_inference.h"
#include "importer/readers/onnx/onnx_protos.h"
#include "importer/readers/onnx/onnx_scope.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using onnx::GraphProto;
using onnx::NodeProto;

// Functions that call one another can expand without end.
constexpr int kMaxOnnxDepth = 64;
constexpr int64_t kMaxOnnxNodes = 2'000'000;

template <typename Imports>
int StandardOpset(const Imports& imports, int absent) {
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (import.domain().empty() || import.domain() == "ai.onnx") {
      return static_cast<int>(std::clamp<int64_t>(import.version(), 1, INT32_MAX));
    }
  }
  return absent;
}

std::string FirstOutput(const NodeProto& proto) {
  return proto.output_size() > 0 ? proto.output(0) : "";
}

class OnnxWalker {
 public:
  OnnxWalker(const onnx::ModelProto& model, const OnnxInputs& inputs, RunCursor& calls,
             ShapeJudge& judge, const OnnxVisitor& visit)
      : judge_(judge),
        visit_(&visit),
        functions_(model),
        calls_(calls),
        symbols_(inputs.symbols),
        open_batch_(inputs.open_batch) {}

  Status WalkGraph(const GraphProto& graph, OnnxScope& scope) {
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      scope.tensors.emplace(tensor.name(), ReadOnnxTensor(tensor));
    }
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) {
      onnx::TensorProto dense;
      dense.set_data_type(sparse.values().data_type());
      *dense.mutable_dims() = sparse.dims();
      scope.tensors.emplace(sparse.values().name(), ReadOnnxTensor(dense));
    }
    for (const auto* infos : {&graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *infos) scope.declared[info.name()] = &info.type();
    }
    return WalkNodes(graph.node(), scope);
  }

 private:
  Status WalkNodes(const OnnxNodes& nodes, OnnxScope& scope) {
    node_count_ += nodes.size();
    if (scope.depth > kMaxOnnxDepth || node_count_ > kMaxOnnxNodes) {
      return internal::Error(StatusCode::kLimitExceeded,
                             "a model may nest {} deep and expand to {} nodes at most",
                             kMaxOnnxDepth, kMaxOnnxNodes);
    }
    for (const NodeProto& node : nodes) {
      for (const std::string& input : node.input()) {
        if (const auto [reader, is_first] = scope.readers.emplace(input, &node); !is_first) {
          reader->second = nullptr;
        }
      }
    }
    const OnnxFunction* function = scope.function;
    const std::vector<std::string> names =
        ProfiledNames(nodes, function ? function->proto->name() : "");
    for (int i = 0; i < nodes.size(); ++i) {
      PLANREG_TRY(function != nullptr
                      ? WalkNode(function->Resolve(nodes[i], *scope.call), names[i], scope)
                      : WalkNode(nodes[i], names[i], scope));
    }
    return {};
  }

  Status WalkNode(const NodeProto& proto, const std::string& profiled_name, OnnxScope& scope) {
    const ProfiledCall* call = calls_.Take(profiled_name, scope.end_of_calls);
    if (const OnnxFunction* function = functions_.Find(proto))
      return WalkCall(proto, *function, scope);
    if (proto.op_type() == "Constant") {
      Define(proto, 0, {ReadOnnxConstant(proto)}, scope);
      return {};
    }
    OnnxNode node = DescribeOnnxNode(proto);
    const OnnxForm* form = FindOnnxForm(node.operation);
    if (call != nullptr) {
      const bool is_own = calls_.IsOwnCall(profiled_name, proto, *call);
      if (!is_own && form != nullptr) TakeSourceOfStandIn(proto, node, *call, scope);
      if (!is_own || !TakeInputs(proto, *call, form != nullptr && !scope.function, scope))
        call = nullptr;
    }
    // The bodies within a function have other names in a profile.
    const ProfiledCall* owner = scope.function == nullptr ? call : nullptr;
    Status obstacle;
    for (const std::string& name : proto.input()) {
      Result<const OnnxTensor*> input = scope.Find(name);
      // A layer's sizes come from its operands.
      if (!input.ok() && form && !internal::HasWord("src wei", form->RoleOf(node.inputs.size()))) {
        input = &unknown_scalar_;
      }
      if (obstacle.ok()) obstacle = input.status();
      node.inputs.push_back(input.ok() ? *input : nullptr);
    }
    if (const GraphProto* branch = TakenBranch(proto, node, owner, scope)) {
      return WalkBranch(proto, *branch, call, scope);
    }
    PLANREG_ASSIGN(const bool has_bodies, WalkBodies(proto, node, owner, scope));
    if (has_bodies) obstacle = NoShape(proto, node, "what it runs depends on data", scope);
    if (form != nullptr) node.quantized_to = QuantizationOfOutput(proto, scope);
    InferNode(proto, node, obstacle, call, scope);
    return {};
  }

  // Gives the node's inputs the profile's shapes. ONNX Runtime moves transpositions across light
  // nodes, so where one of those had other inputs than the model gives it, its call is of no use.
  bool TakeInputs(const NodeProto& proto, const ProfiledCall& call, bool is_layer,
                  OnnxScope& scope) {
    const auto pairs = PairTensors(proto.input(), call.inputs, false);
    for (const auto& [name, seen] : pairs) {
      const Result<const OnnxTensor*> known = scope.Find(name);
      if (!is_layer && known.ok() && *known != nullptr && (*known)->dims != seen->dims)
        return false;
    }
    for (const auto& [name, seen] : pairs) {
      const Result<const OnnxTensor*> known = scope.Find(name);
      if (known.ok() && (*known == nullptr || (*known)->dims == seen->dims)) continue;
      scope.tensors.insert_or_assign(
          name, judge_.Weigh(name, {scope.Copy(name), Declared(name, scope), *seen}));
    }
    return true;
  }

  void TakeSourceOfStandIn(const NodeProto& proto, const OnnxNode& node, const ProfiledCall& call,
                           OnnxScope& scope) {
    if (proto.input_size() < 2 || call.inputs.empty() || scope.Find(proto.input(0)).ok()) return;
    OnnxTensor source = call.inputs[0];
    if (node.operation.find("Conv") != std::string::npos) {
      const Result<OnnxTensor> weights = scope.Copy(proto.input(1));
      if (!weights.ok() || weights->dims.size() < 3 || source.dims.size() < 3 ||
          !call.operation.ends_with("Conv") || IsEightBitInteger(source.type)) {
        return;
      }
      source.dims[1] = OnnxInteger(static_cast<double>(weights->dims[1]) *
                                   std::max(node.Number("group", 1), 1.0));
    }
    scope.tensors.insert_or_assign(proto.input(0), std::move(source));
  }

  static std::optional<OnnxQuantization> QuantizationOfOutput(const NodeProto& proto,
                                                              const OnnxScope& scope) {
    const auto reader = scope.readers.find(FirstOutput(proto));
    if (reader == scope.readers.end() || reader->second == nullptr) return std::nullopt;
    const OnnxNode next = DescribeOnnxNode(*reader->second);
    if (!next.IsQuantizing()) return std::nullopt;
    const auto input = [&](int index) -> const OnnxTensor* {
      if (index >= reader->second->input_size()) return nullptr;
      const Result<const OnnxTensor*> found = scope.Find(reader->second->input(index));
      return found.ok() ? *found : nullptr;
    };
    const auto type = static_cast<OnnxType>(next.Integer("output_dtype", onnx::TensorProto::UINT8));
    OnnxQuantization quantization =
        QuantizationOf(input(2) ? input(2)->type : type, input(1), input(2));
    quantization.scales = std::max(quantization.scales, 1.0);
    return quantization;
  }

  DeclaredTensor Declared(const std::string& name, const OnnxScope& scope) const {
    const auto declared = scope.declared.find(name);
    return declared != scope.declared.end() ? ReadOnnxType(*declared->second, symbols_)
                                            : DeclaredTensor();
  }

  Status NoShape(const NodeProto& proto, const OnnxNode& node, std::string_view cause,
                 const OnnxScope& scope) const {
    const DeclaredTensor declared = Declared(FirstOutput(proto), scope);
    std::string options;
    for (const std::string& symbol : declared.open_symbols) {
      if (symbol.empty()) break;
      options +=
          (options.empty() ? ", or --dim " : " --dim ") + internal::Quoted(symbol + "=SIZES");
    }
    return internal::Invalid("the output of {} {} has no known shape: {}; {}{}",
                             node.operation.substr(0, 64), internal::Quoted(node.name), cause,
                             calls_.Remedy(), options);
  }

  void InferNode(const NodeProto& proto, const OnnxNode& node, Status obstacle,
                 const ProfiledCall* call, OnnxScope& scope) {
    std::vector<std::optional<OnnxTensor>> outputs;
    if (obstacle.ok()) {
      auto inferred = InferOnnxOutputs(proto, node, scope.opset);
      Status status = inferred.status();
      if (inferred.ok() && call == nullptr && !Declared(FirstOutput(proto), scope).is_whole()) {
        status = CheckInferredOutput(node, *(*inferred)[0]);
      }
      if (status.ok()) {
        outputs = *std::move(inferred);
        outputs[0]->values = FoldOnnxNode(node, *outputs[0]);
      } else {
        obstacle = NoShape(proto, node, status.message(), scope);
      }
    }
    outputs.resize(proto.output_size());
    for (int i = 0; i < proto.output_size(); ++i) {
      ShapeEvidence evidence = {outputs[i] ? Result<OnnxTensor>(*outputs[i])
                                : !obstacle.ok()
                                    ? obstacle
                                    : NoShape(proto, node, "only its first is inferred", scope)};
      evidence.profiled = ProfiledOutput(proto, i, call);
      // On a CPU, ONNX Runtime may run a node of f16 in f32.
      if (evidence.profiled && node.Input(0) != nullptr &&
          node.inputs[0]->type == OnnxType::kHalf && !call->inputs.empty() &&
          evidence.profiled->type == call->inputs[0].type) {
        evidence.profiled->type = node.inputs[0]->type;
      }
      Define(proto, i, std::move(evidence), scope);
    }
    const bool has_output = obstacle.ok() && proto.output_size() > 0;
    (*visit_)(node, has_output      ? scope.Copy(proto.output(0))
                    : obstacle.ok() ? internal::Invalid("it has no output")
                                    : obstacle);
  }

  static std::optional<OnnxTensor> ProfiledOutput(const NodeProto& proto, int output,
                                                  const ProfiledCall* call) {
    if (call == nullptr) return std::nullopt;
    for (const auto& [name, tensor] : PairTensors(proto.output(), call->outputs, false)) {
      if (output < proto.output_size() && name == proto.output(output)) return *tensor;
    }
    return std::nullopt;
  }

  void Define(const NodeProto& proto, int output, ShapeEvidence evidence, OnnxScope& scope) {
    if (output >= proto.output_size()) return;
    const std::string& name = proto.output(output);
    evidence.declared = Declared(name, scope);
    evidence.open_batch = open_batch_;
    scope.tensors.emplace(name, judge_.Weigh(name, std::move(evidence)));
  }

  Status WalkCall(const NodeProto& call, const OnnxFunction& called, OnnxScope& scope) {
    const onnx::FunctionProto& function = *called.proto;
    OnnxScope body = {StandardOpset(function.opset_import(), scope.opset),
                      scope.depth + 1,
                      nullptr,
                      &call,
                      &called,
                      scope.end_of_calls};
    for (int i = 0; i < function.input_size(); ++i) {
      const std::string& given = i < call.input_size() ? call.input(i) : std::string();
      if (given.empty() || scope.absent.contains(given)) {
        body.absent.insert(function.input(i));
      } else {
        body.tensors.emplace(function.input(i), scope.Copy(given));
      }
    }
    PLANREG_TRY(WalkNodes(function.node(), body));
    for (int i = 0; i < function.output_size(); ++i) {
      Define(call, i, {body.Copy(function.output(i))}, scope);
    }
    return {};
  }

  // Null unless the node is an If whose condition follows from sizes, or whose call shows the way.
  const GraphProto* TakenBranch(const NodeProto& proto, const OnnxNode& node,
                                const ProfiledCall* call, const OnnxScope& scope) {
    const auto branch = [&](std::string_view name) -> const GraphProto* {
      for (const onnx::AttributeProto& attribute : proto.attribute()) {
        if (attribute.name() == name) return &attribute.g();
      }
      return nullptr;
    };
    const GraphProto* first = branch("then_branch");
    const GraphProto* second = branch("else_branch");
    if (node.operation != "If" || first == nullptr || second == nullptr) return nullptr;
    if (const OnnxTensor* condition = node.Input(0); condition != nullptr && condition->values) {
      return *condition->values != std::vector<double>{0} ? first : second;
    }
    if (call == nullptr) return nullptr;
    const auto [first_ran, first_missing] = calls_.CountCalls(*first, call->order);
    const auto [second_ran, second_missing] = calls_.CountCalls(*second, call->order);
    const int lead = 2 * (first_ran - second_ran) - (first_missing - second_missing);
    if (lead != 0) return lead > 0 ? first : second;
    // The branches' nodes often have the same names.
    return TryBranch(*first, call, scope) <= TryBranch(*second, call, scope) ? first : second;
  }

  // How many of the branch's shapes disagree with the profile. It leaves no trace.
  size_t TryBranch(const GraphProto& branch, const ProfiledCall* call, const OnnxScope& scope) {
    const OnnxVisitor ignore = [](const OnnxNode&, const Result<OnnxTensor>&) {};
    const OnnxVisitor* visit = std::exchange(visit_, &ignore);
    ShapeJudge judge = std::exchange(judge_, {});
    RunCursor calls = calls_;
    OnnxScope inner = scope.Inner(call);
    std::ignore = WalkGraph(branch, inner);  // A limit that was passed will be again.
    calls_ = std::move(calls);
    visit_ = visit;
    return std::exchange(judge_, std::move(judge)).Warnings().size();
  }

  Status WalkBranch(const NodeProto& proto, const GraphProto& branch, const ProfiledCall* call,
                    OnnxScope& scope) {
    OnnxScope inner = scope.Inner(call);
    PLANREG_TRY(WalkGraph(branch, inner));
    for (int i = 0; i < branch.output_size(); ++i) {
      Define(proto, i, {inner.Copy(branch.output(i).name()), {}, ProfiledOutput(proto, i, call)},
             scope);
    }
    return {};
  }

  // Walks the body of a loop as often as the profile shows. False if there are no bodies.
  Result<bool> WalkBodies(const NodeProto& proto, const OnnxNode& node, const ProfiledCall* call,
                          OnnxScope& scope) {
    if (call == nullptr) return SkipSubgraphs(proto, node.operation);
    bool has_any = false;
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      has_any = has_any || attribute.has_g();
      while (calls_.CountCalls(attribute.g(), call->order).first > 0) {
        OnnxScope body = scope.Inner(call);
        for (const onnx::ValueInfoProto& input : attribute.g().input()) {
          const Status unknown = internal::Invalid("the loop's input {} has no known shape; {}",
                                                   internal::Quoted(input.name()), calls_.Remedy());
          body.tensors.emplace(
              input.name(),
              judge_.Weigh(input.name(), {unknown, ReadOnnxType(input.type(), symbols_)}));
        }
        PLANREG_TRY(WalkGraph(attribute.g(), body));
      }
    }
    return has_any;
  }

  // Reports the nodes in the bodies of a loop or a branch. False if there are no bodies.
  bool SkipSubgraphs(const NodeProto& proto, const std::string& owner) const {
    bool has_any = false;
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      has_any = has_any || attribute.has_g();
      for (const NodeProto& inner : attribute.g().node()) {
        if (inner.op_type() == "Constant") continue;
        (*visit_)(DescribeOnnxNode(inner),
                  internal::Invalid("it is inside {}, so data decide how often it runs; {}",
                                    internal::Quoted(owner), calls_.Remedy()));
        SkipSubgraphs(inner, owner);
      }
    }
    return has_any;
  }

  ShapeJudge& judge_;
  const OnnxVisitor* visit_;
  const OnnxFunctions functions_;
  RunCursor& calls_;
  std::map<std::string, int64_t> symbols_;
  int64_t open_batch_;
  const OnnxTensor unknown_scalar_;
  int64_t node_count_ = 0;
};

}  // namespace

Status WalkOnnxModel(const onnx::ModelProto& model, OnnxInputs inputs, RunCursor& calls,
                     ShapeJudge& judge, const OnnxVisitor& visit) {
  OnnxScope scope = {.opset = StandardOpset(model.opset_import(), 1),
                     .tensors = std::move(inputs.tensors)};
  PLANREG_TRY(OnnxWalker(model, inputs, calls, judge, visit).WalkGraph(model.graph(), scope));
  if (!calls.has_run() || calls.has_taken_any()) return {};
  return internal::Invalid("the profile has none of this model's nodes");
}

}  // namespace planreg::importer
