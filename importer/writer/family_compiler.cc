#include "importer/writer/family_compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "importer/writer/cost_recipe.h"
#include "importer/writer/family_checks.h"
#include "importer/writer/label.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/expr/compiler.h"
#include "lib/model/residual.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/variables.h"
#include "lib/problem/words.h"
#include "lib/select/reorders.h"

namespace planreg::internal {
namespace {

using ExpressionList = std::vector<std::unique_ptr<schema::ExpressionT>>;

// What an expression may depend on, by where it is used.
constexpr uint8_t kForArguments = kOnDevice | kOnParameter | kOnProblem;
constexpr uint8_t kForReqs = kForArguments & ~kOnLaunchConstant;
constexpr uint8_t kForCosts = kForReqs | kOnCoefficient;
constexpr uint8_t kForConstraints = kOnDevice | kOnParameter | kOnRequirement;

std::string_view DependencyName(uint8_t dependencies) {
  if (dependencies & kOnLaunchConstant) return "a post-op constant, scale or zero point";
  if (dependencies & kOnCoefficient) return "'resident'";
  return dependencies & kOnProblem ? "the problem" : "parameters or the device";
}

std::string HashOfRecord(const schema::FamilyT& record) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Family::Pack(builder, &record));
  const auto* bytes = reinterpret_cast<const char*>(builder.GetBufferPointer());
  return ToHex(HashBytes({bytes, builder.GetSize()})).substr(0, 16);
}

class FamilyCompiler {
 public:
  FamilyCompiler(const FamilySpec& spec, const std::string& signature, bool is_external,
                 const Tiling* tiling = nullptr)
      : spec_(spec), tiling_(tiling), compiler_(signature, &graph_) {
    record_.name = spec.name;
    record_.signature = signature;
    record_.is_fallback = spec.is_fallback;
    record_.is_external = is_external;
    record_.parameters = spec.parameters;
    record_.label = spec.label;
    record_.api = static_cast<schema::Api>(spec.api);
  }

  Result<Family> Run() {
    const bool is_analytic = spec_.cost_model == CostModel::kAnalytic;
    if (is_analytic && spec_.terms.empty())
      return Invalid("cost.terms: an analytic model needs some");
    recipe_.terms = {{"launch", "1"}};
    if (spec_.cost_model == CostModel::kTiled) recipe_ = TiledRecipe();
    if (spec_.cost_model == CostModel::kGeneric) recipe_ = GenericRecipe(record_.signature);
    if (is_stated()) recipe_ = {};
    if (is_analytic) recipe_ = {.range = GenericRecipe(record_.signature).range};
    if (tiling_) recipe_ = FoundRecipe(record_.signature, spec_.parameters, *tiling_);
    PLANREG_TRY(tiling_ ? DeclareFoundNames() : DeclareNames());
    PLANREG_TRY(CompileBuffers());
    PLANREG_TRY(CompileTensorMaps());
    PLANREG_TRY(CompileSteps());
    PLANREG_TRY(CompileReqs());
    // The cost model is not in the record yet, so changing it keeps the revision.
    record_.program = graph_.Finish();
    record_.revision = is_stated()           ? std::string(kStatedRevision)
                       : record_.is_external ? "external"
                                             : HashOfRecord(record_);
    PLANREG_TRY(CompileCost());
    if (graph_.overflowed()) {
      return Error(StatusCode::kLimitExceeded, "its expressions hold more than {} operations",
                   kMaxNodes);
    }
    record_.description = spec_.description;
    record_.is_analytic = is_analytic;
    record_.program = graph_.Finish();
    record_.id = fmt::format("{}@{}", record_.name, HashOfRecord(record_));
    return Family::Load(std::move(record_));
  }

 private:
  bool is_stated() const { return record_.is_external && !spec_.terms.empty(); }

  Result<Value> Compile(std::string_view place, std::string_view text, uint8_t allowed,
                        bool needs_integer = false) {
    PLANREG_ASSIGN(const Value value, At(place, compiler_.Compile(text)));
    if (const uint8_t forbidden = value.dependencies & ~allowed) {
      return Invalid("{}: \"{}\" may not depend on {}", place, text, DependencyName(forbidden));
    }
    if (needs_integer && !value.is_integer) {
      return Invalid("{}: \"{}\" must be an integer; use //, floor or ceil", place, text);
    }
    return value;
  }

  static void Append(std::string_view name, std::string_view text, Value value,
                     ExpressionList* list) {
    auto& expression = list->emplace_back(std::make_unique<schema::ExpressionT>());
    expression->name = name;
    expression->text = text;
    expression->node = value.node;
  }

  Result<Value> CompileInto(ExpressionList* list, std::string_view key, std::string_view name,
                            std::string_view text, uint8_t allowed, bool needs_integer = false) {
    const std::string place = name.empty() ? std::string(key) : fmt::format("{}.{}", key, name);
    PLANREG_ASSIGN(const Value value, Compile(place, text, allowed, needs_integer));
    Append(name, text, value, list);
    return value;
  }

  // A timing table's columns can be called anything, and must not hide the problem's sizes or the
  // values that the cost model derives.
  bool IsFreeForColumn(const std::string& name) {
    const bool is_derived = std::any_of(
        recipe_.values.begin(), recipe_.values.end(),
        [&](const NamedText& value) { return value.name == name && !IsCountParameter(name); });
    return IsIdentifier(name) && name != "resident" && !is_derived && !compiler_.Knows(name);
  }

  // Whatever a parameter means, kernels with similar values tend to behave alike.
  void AddParameterFeature(const std::string& name) {
    std::vector<NamedText>& features = recipe_.features;
    const bool is_there = std::any_of(features.begin(), features.end(),
                                      [&](const NamedText& known) { return known.name == name; });
    if (!is_there && features.size() < kMaxFeatures) features.push_back({name, name});
  }

  // Keys and parameters may be called anything, so none of them can hide one of these.
  Status DeclareFoundNames() {
    for (size_t i = 0; i < spec_.parameters.size(); ++i)
      PLANREG_TRY(compiler_.Bind(ParameterAlias(spec_.parameters, i), graph_.Parameter(i, false)));
    for (const NamedText& value : recipe_.values)
      PLANREG_TRY(compiler_.Define(value.name, value.text));
    return compiler_.Bind("compute_units",
                          graph_.Named(Opcode::DeviceFact, "compute_units", true, kOnDevice));
  }

  Status DeclareNames() {
    for (size_t i = 0; i < spec_.parameters.size(); ++i) {
      const std::string& name = spec_.parameters[i];
      if (record_.is_external && !IsFreeForColumn(name)) continue;
      PLANREG_TRY(At("parameters", compiler_.Bind(name, graph_.Parameter(i, !is_stated()))));
      if (record_.is_external && !is_stated()) AddParameterFeature(name);
    }
    PLANREG_TRY(compiler_.Bind("resident", graph_.Coefficient(0, true)));
    for (const NamedExpression& value : spec_.values) {
      PLANREG_TRY(At("values", compiler_.Define(value.name, value.expression)));
    }
    for (const InterpolationTable& table : spec_.tables) {
      schema::CurveT curve;
      for (const auto& [x, y] : table.points) {
        curve.x.push_back(x);
        curve.y.push_back(y);
      }
      PLANREG_TRY(At("tables", compiler_.DefineTable(table.name, std::move(curve))));
    }
    for (const NamedText& value : recipe_.values) compiler_.DefineDefault(value.name, value.text);
    // A custom operation may lack the sizes of a product that the tiled model reads.
    for (const char* size : {"b", "m", "n", "k"}) {
      if (spec_.cost_model == CostModel::kTiled) compiler_.DefineDefault(size, "1");
    }
    if (!spec_.tensors.empty() && !HasValue("bytes") &&
        !FindVariable(record_.signature, "key.bytes")) {
      std::vector<std::string> elements;
      elements.reserve(spec_.tensors.size());
      for (const TensorSpec& tensor : spec_.tensors) {
        elements.push_back(tensor.shape.empty()
                               ? "1.0"
                               : fmt::format("1.0 * ({})", fmt::join(tensor.shape, ") * (")));
      }
      return compiler_.Define("bytes", fmt::format("src_size * ({})", fmt::join(elements, " + ")));
    }
    return {};
  }

  bool HasValue(std::string_view name) const {
    return std::any_of(spec_.values.begin(), spec_.values.end(),
                       [&](const NamedExpression& value) { return value.name == name; });
  }

  Status CompileBuffers() {
    for (const TensorSpec& spec : spec_.tensors) {
      auto& tensor = record_.tensors.emplace_back(std::make_unique<schema::TensorT>());
      const std::string place = "tensors." + spec.name;
      tensor->name = spec.name;
      tensor->is_read = spec.role != BufferRole::kOutput;
      tensor->is_written = spec.role != BufferRole::kInput;
      PLANREG_ASSIGN(const Value type, Compile(place, spec.type, kOnTrait | kOnRequirement, true));
      tensor->type = type.node;
      PLANREG_TRY(CompileSizes(place, spec.shape, kForReqs & kOnProblem, &tensor->shape).status());
      PLANREG_TRY(
          CompileNumbers(place + ".range", spec.range, kForReqs & kOnProblem, &tensor->range));
    }
    PLANREG_TRY(CompileNumbers("tolerance", spec_.tolerance, kForReqs, &record_.tolerance));
    const std::pair<std::string_view, std::string_view> layouts[] = {
        {"src", spec_.src_layout}, {"wei", spec_.wei_layout}, {"dst", spec_.dst_layout}};
    for (const auto& [name, text] : layouts) {
      PLANREG_TRY(CompileInto(&record_.layouts, "layouts", name, text, kForReqs, true).status());
    }
    workspace_ = graph_.Constant(0);
    const Value alignment = graph_.Constant(kScratchAlignment);
    for (const auto& [name, text] : spec_.scratch) {
      PLANREG_ASSIGN(const Value bytes,
                     CompileInto(&record_.scratch, "scratch", name, text, kForReqs, true));
      const Value blocks = graph_.Make(Opcode::CeilDivide, bytes, alignment);
      workspace_ =
          graph_.Make(Opcode::Add, workspace_, graph_.Make(Opcode::Multiply, blocks, alignment));
    }
    record_.workspace_bytes = workspace_.node;
    if (!spec_.scratch.empty()) AddLimit("workspace", workspace_, "max_buffer_bytes");
    return {};
  }

  Status CompileNumbers(std::string_view place, const std::vector<std::string>& texts,
                        uint8_t allowed, std::vector<uint16_t>* nodes) {
    for (const std::string& text : texts) {
      PLANREG_ASSIGN(const Value number, Compile(place, text, allowed));
      nodes->push_back(number.node);
    }
    return {};
  }

  // Returns their product.
  Result<Value> CompileSizes(std::string_view place, const std::vector<std::string>& texts,
                             uint8_t allowed, std::vector<uint16_t>* nodes) {
    Value product = graph_.Constant(1);
    for (const std::string& text : texts) {
      PLANREG_ASSIGN(const Value size, Compile(place, text, allowed, true));
      nodes->push_back(size.node);
      product = graph_.Make(Opcode::Multiply, product, size);
    }
    return product;
  }

  void AddLimit(std::string_view text, Value used, std::string_view fact) {
    const Value limit = graph_.Named(Opcode::DeviceFact, fact, true, kOnDevice);
    const Value holds = graph_.Make(Opcode::LessOrEqual, used, limit);
    AddLimit(fmt::format("{} <= {}", text, fact), holds);
  }

  void AddLimit(std::string text, Value holds) {
    if (limit_nodes_.insert(holds.node).second) limits_.emplace_back(std::move(text), holds);
  }

  Status CompileTensorMaps() {
    for (const TensorMapSpec& spec : spec_.tensor_maps) {
      auto& map = *record_.tensor_maps.emplace_back(std::make_unique<schema::TensorMapT>());
      const std::string place = "tensor_maps." + spec.name;
      map.name = spec.name;
      for (const auto& [text, node] : {std::pair(&spec.element_bytes, &map.element_bytes),
                                       std::pair(&spec.swizzle_bytes, &map.swizzle_bytes),
                                       std::pair(&spec.l2_promotion_bytes, &map.l2_promotion_bytes),
                                       std::pair(&spec.rounds_to_tf32, &map.rounds_to_tf32)}) {
        PLANREG_ASSIGN(const Value value, Compile(place, *text, kForReqs, true));
        *node = value.node;
      }
      for (const auto& [texts, nodes] :
           {std::pair(&spec.sizes, &map.sizes), std::pair(&spec.strides_bytes, &map.strides_bytes),
            std::pair(&spec.box, &map.box), std::pair(&spec.element_strides, &map.element_strides),
            std::pair(&spec.lower_corner, &map.lower_corner),
            std::pair(&spec.upper_corner, &map.upper_corner)}) {
        PLANREG_TRY(CompileSizes(place, *texts, kForReqs, nodes).status());
      }
    }
    return {};
  }

  Status CompileCudaLaunch(const StepSpec& spec, schema::CudaLaunchT* launch) {
    PLANREG_ASSIGN(const Value bytes, Compile("shared_bytes", spec.shared_bytes, kForReqs, true));
    PLANREG_ASSIGN(const Value waits, Compile("dependent_launch", spec.dependent_launch, kForReqs));
    launch->shared_bytes = bytes.node;
    launch->is_dependent = graph_.AsTruth(waits).node;
    PLANREG_TRY(CompileSizes("cluster", spec.cluster, kForReqs, &launch->cluster).status());
    std::vector<std::string> needs = {
        "is_nvidia",
        fmt::format("({}) + ({}) <= max_shared_bytes", spec.shared_bytes, spec.local_bytes)};
    if (!spec.cluster.empty() || !spec_.tensor_maps.empty()) {
      needs.emplace_back("compute_capability >= 90");
    } else if (spec.dependent_launch != "0") {
      needs.push_back(fmt::format("!({}) || compute_capability >= 90", spec.dependent_launch));
    }
    for (size_t axis = 1; axis < std::min(spec.global.size(), spec.local.size()); ++axis) {
      needs.push_back(fmt::format("!({}) || ({}) <= 65535 * ({})", spec.when, spec.global[axis],
                                  spec.local[axis]));
    }
    for (std::string& text : needs) {
      PLANREG_ASSIGN(const Value holds, Compile("local_bytes", text, kForReqs));
      AddLimit(std::move(text), holds);
    }
    return {};
  }

  Status CompileSettings(const std::string& place, const std::vector<SettingSpec>& specs,
                         uint8_t allowed, std::vector<std::unique_ptr<schema::SettingT>>* out) {
    for (const SettingSpec& spec : specs) {
      const bool is_float = spec.kind == PlanArgument::Kind::kFloat;
      const bool is_map = spec.kind == PlanArgument::Kind::kTensorMap;
      PLANREG_ASSIGN(const Value value,
                     Compile(place, is_map ? "0" : spec.expression, allowed, !is_float));
      PLANREG_ASSIGN(const Value when, Compile(place, spec.when, kForReqs));
      auto& setting = out->emplace_back(std::make_unique<schema::SettingT>());
      setting->name = spec.name.empty() ? spec.expression : spec.name;
      setting->kind = static_cast<schema::ArgumentKind>(spec.kind);
      setting->value = value.node;
      setting->when = when.node;
      if (!is_map) continue;
      const auto& maps = spec_.tensor_maps;
      setting->tensor_map =
          std::ranges::find(maps, spec.expression, &TensorMapSpec::name) - maps.begin();
      if (setting->tensor_map == maps.size())
        return Invalid("{}: unknown tensor map '{}'", place, spec.expression);
    }
    return {};
  }

  uint16_t InternSource(const std::string& name) {
    for (size_t i = 0; i < record_.sources.size(); ++i) {
      if (record_.sources[i]->name == name) return i;
    }
    auto& source = record_.sources.emplace_back(std::make_unique<schema::SourceT>());
    source->name = name;
    source->text = std::find_if(spec_.sources.begin(), spec_.sources.end(), [&](const auto& file) {
                     return file.name == name;
                   })->text;
    return record_.sources.size() - 1;
  }

  Status CompileStep(const StepSpec& spec, schema::StepT* step) {
    step->kernel = spec.kernel;
    step->zero = spec.zero;
    PLANREG_ASSIGN(const Value when, Compile("when", spec.when, kForReqs));
    step->when = when.node;
    launches_ = graph_.Make(Opcode::Add, launches_, graph_.AsTruth(when));
    for (const std::string& name : spec.sources) step->sources.push_back(InternSource(name));
    PLANREG_TRY(CompileSettings("defines", spec.defines, kForReqs, &step->defines));
    PLANREG_TRY(CompileSettings("options", spec.options, kForReqs, &step->options));
    PLANREG_TRY(CompileSettings("args", spec.arguments, kForArguments, &step->arguments));
    if (spec.kernel.empty()) return {};
    PLANREG_TRY(CompileSizes("global", spec.global, kForReqs, &step->global).status());
    PLANREG_ASSIGN(const Value threads, CompileSizes("local", spec.local, kForReqs, &step->local));
    AddLimit(fmt::format("{}", fmt::join(spec.local, " * ")), threads, "max_threads");
    if (spec_.api == Api::kCuda) {
      step->cuda = std::make_unique<schema::CudaLaunchT>();
      PLANREG_TRY(CompileCudaLaunch(spec, step->cuda.get()));
    }
    if (spec.local_bytes == "0") return {};
    PLANREG_ASSIGN(const Value bytes, Compile("local_bytes", spec.local_bytes, kForReqs));
    AddLimit(spec.local_bytes, bytes, "max_local_bytes");
    return {};
  }

  Status CompileSteps() {
    launches_ = graph_.Constant(0);
    for (const StepSpec& spec : spec_.steps) {
      auto& step = record_.steps.emplace_back(std::make_unique<schema::StepT>());
      PLANREG_TRY(At("step " + spec.kernel + spec.zero, CompileStep(spec, step.get())));
    }
    record_.launches = launches_.node;
    return {};
  }

  // A family cannot honour a trait that it never reads, and must not be offered where that would
  // silently change the result. Such a family's tensors are in logical order.
  Status RuleOutUnreadTraits(std::vector<std::string>* reqs) {
    const bool takes_bias =
        !spec_.tensors.empty()
            ? graph_.Reads("bias_")
            : std::any_of(spec_.steps.begin(), spec_.steps.end(), [](const StepSpec& step) {
                return std::any_of(
                    step.arguments.begin(), step.arguments.end(),
                    [](const SettingSpec& argument) { return argument.name == "bia"; });
              });
    const Operation& operation = OperationNamed(record_.signature);
    if (operation.is_reorder) return {};
    for (const std::string_view name : SplitWords(operation.flag_names)) {
      if (!graph_.Reads(name)) reqs->push_back(fmt::format("!{}", name));
    }
    if (!takes_bias) reqs->emplace_back("bias_type == 'none'");
    if (!graph_.Reads("post")) reqs->emplace_back("post_ops == 0");
    for (const std::string name :
         {"src_scale", "wei_scale", "dst_scale", "src_zero_point", "dst_zero_point"}) {
      if (!graph_.Reads(name)) reqs->push_back(name + "_granularity == 'none'");
    }
    for (int slot = 0; slot < kSlotCount; ++slot) {
      schema::ExpressionT& layout = *record_.layouts[slot];
      if (layout.text != "0" || graph_.TestsLayout(slot) || graph_.Reads(layout.name + "_layout") ||
          graph_.Reads(layout.name + "_stride")) {
        continue;
      }
      if (spec_.tensors.empty()) {
        layout.text = fmt::format("layout({}, 'abx')", layout.name);
        PLANREG_ASSIGN(const Value code, compiler_.Compile(layout.text));
        layout.node = code.node;
      } else {
        reqs->push_back(fmt::format("is_layout({}, 'abx')", layout.name));
      }
    }
    return {};
  }

  Status CompileReqs() {
    // Kept apart until the end, so that a lookup computes as little as possible for each lane.
    Value of_problem = graph_.Constant(1);
    Value of_descriptor = of_problem;
    Value of_both = of_problem;
    const auto require = [&](Value holds) {
      Value& all = !(holds.dependencies & kOnDescriptor) ? of_problem
                   : !(holds.dependencies & kOnProblem)  ? of_descriptor
                                                         : of_both;
      all = graph_.Make(Opcode::And, all, holds);
    };
    for (const std::string& text : spec_.constraints) {
      PLANREG_ASSIGN(const Value holds,
                     CompileInto(&record_.constraints, "constraints", "", text, kForConstraints));
      require(holds);
    }
    std::vector<std::string> reqs = spec_.reqs;
    for (const std::string& text : reqs) PLANREG_TRY(Compile("reqs", text, kForReqs).status());
    if (!record_.is_external) PLANREG_TRY(RuleOutUnreadTraits(&reqs));
    for (const std::string& text : reqs) {
      PLANREG_ASSIGN(const Value holds, CompileInto(&record_.reqs, "reqs", "", text, kForReqs));
      require(holds);
    }
    for (const auto& [text, holds] : limits_) {
      Append("limit", text, holds,
             holds.dependencies & ~kForConstraints ? &record_.reqs : &record_.constraints);
      require(holds);
    }
    fits_ = graph_.Make(Opcode::And, graph_.Make(Opcode::And, of_problem, of_descriptor), of_both);
    record_.fits = fits_.node;
    PLANREG_ASSIGN(const Value repeats, Compile("deterministic", spec_.deterministic, kForReqs));
    record_.deterministic = repeats.node;
    PLANREG_ASSIGN(const Value exact_only, Compile("exact_only", spec_.exact_only, kOnParameter));
    record_.exact_only = exact_only.node;
    return {};
  }

  // The recipe's entries, less those that the family names itself, and then the family's.
  Result<std::vector<Value>> CompileCostList(ExpressionList* list, std::string_view key,
                                             std::vector<NamedText> entries,
                                             const std::vector<NamedExpression>& own,
                                             uint8_t allowed) {
    for (const NamedExpression& entry : own) {
      std::erase_if(entries, [&](const NamedText& known) { return known.name == entry.name; });
      entries.push_back({entry.name, entry.expression});
    }
    std::vector<Value> values;
    for (const auto& [name, text] : entries) {
      PLANREG_ASSIGN(const Value value, CompileInto(list, key, name, text, allowed));
      values.push_back(value);
    }
    return values;
  }

  Status CompileCost() {
    PLANREG_ASSIGN(const auto terms, CompileCostList(&record_.terms, "cost.terms", recipe_.terms,
                                                     spec_.terms, kForCosts));
    PLANREG_TRY(CompileCostList(&record_.features, "cost.features", recipe_.features,
                                spec_.features, kForCosts)
                    .status());
    PLANREG_TRY(
        CompileCostList(&record_.explain, "explain", recipe_.explain, spec_.explain, kForCosts)
            .status());
    for (const auto& [name, text] : recipe_.range) {
      // A family may have redefined one of these sizes in terms of its parameters.
      PLANREG_ASSIGN(const Value size, Compile("cost", text, kForCosts));
      if (!(size.dependencies & kOnDescriptor)) Append(name, text, size, &record_.range);
    }
    if (record_.features.size() > kMaxFeatures) {
      return Error(StatusCode::kLimitExceeded, "cost.features: there are more than {} in all",
                   kMaxFeatures);
    }
    std::map<std::string, std::string> texts;  // A default's is left out.
    for (const NamedText& value : recipe_.values) texts[value.name] = tiling_ ? value.text : "";
    for (const NamedExpression& value : spec_.values) texts[value.name] = value.expression;
    for (const auto& [name, text] : texts) {
      PLANREG_ASSIGN(const Value value, At("values", compiler_.Resolve(name)));
      Append(name, text, value, &record_.values);
    }
    SumTerms(terms);
    return {};
  }

  void SumTerms(const std::vector<Value>& terms) {
    Value time = graph_.Make(Opcode::Multiply, graph_.Coefficient(1, false), terms[0]);
    for (size_t i = 1; i < terms.size(); ++i) {
      time = graph_.Make(Opcode::MultiplyAdd, graph_.Coefficient(i + 1, false), terms[i], time);
    }
    record_.time_ns = time.node;
    record_.coefficient_count = terms.size() + 1;
    Value cost = time;
    if (!spec_.steps.empty()) {
      const Value launch_ns = graph_.Named(Opcode::DeviceFact, "launch_ns", false, kOnDevice);
      const Value host_bound =
          graph_.Make(Opcode::MultiplyAdd, graph_.Constant(kDeviceShareWhenHostBound, false), time,
                      graph_.Make(Opcode::Multiply, launches_, launch_ns));
      cost = graph_.Make(Opcode::Max, time, host_bound);
    }
    record_.cost_ns = graph_.Make(Opcode::Require, fits_, cost).node;
  }

  const FamilySpec& spec_;
  const Tiling* tiling_;  // Null unless the cost model was found in the timings.
  Graph graph_;
  Compiler compiler_;
  CostRecipe recipe_;
  schema::FamilyT record_;
  std::vector<std::pair<std::string, Value>> limits_;
  std::set<uint16_t> limit_nodes_;
  Value workspace_;
  Value launches_;
  Value fits_;
};

}  // namespace

Result<Family> CompileFamily(const FamilySpec& spec) {
  PLANREG_ASSIGN(const std::string signature, CheckFamilySpec(spec));
  return FamilyCompiler(spec, signature, false).Run();
}

Result<Family> CompileExternalFamily(std::string_view signature,
                                     std::span<const std::string> parameters,
                                     const StatedCost& cost, const Tiling& tiling) {
  FamilySpec spec{.name = "imported", .description = "Kernels that were timed elsewhere"};
  spec.parameters.assign(parameters.begin(), parameters.end());
  const bool has_tiles = std::any_of(parameters.begin(), parameters.end(), [](const auto& name) {
    return name == "tile_m" || name == "tile_n" || name == "tile_k";
  });
  const Operation& operation = OperationNamed(signature);
  spec.cost_model = has_tiles && operation.is_product ? CostModel::kTiled : CostModel::kGeneric;
  if (!cost.terms_ns.empty()) {
    spec.name = "stated";
    spec.description = "Kernels whose time is given as a formula";
    spec.cost_model = CostModel::kNone;
    spec.values = spec.explain = cost.values;
    spec.terms = cost.terms_ns;
  }
  const bool is_found = operation.is_custom() && cost.terms_ns.empty();
  if (is_found && !(tiling.groups.factors.empty() && tiling.steps.factors.empty())) {
    std::vector<std::string> columns;
    for (const std::string_view key : SizeNamesOf(signature)) columns.emplace_back(key);
    columns.insert(columns.end(), parameters.begin(), parameters.end());
    spec.description +=
        fmt::format(", modelled as {} work-groups of {} steps", tiling.groups.Describe(columns),
                    tiling.steps.Describe(columns));
  }
  return FamilyCompiler(spec, std::string(signature), true, is_found ? &tiling : nullptr).Run();
}

std::string DescriptorName(const schema::FamilyT& family, std::span<const double> values) {
  std::string label = FillLabel(family.label, family.parameters, values).value_or("");
  for (size_t i = 0; i < values.size() && family.label.empty(); ++i)
    label += fmt::format("{}{}{:.0f}", i > 0 ? "_" : "", family.parameters[i], values[i]);
  return label.empty() ? family.name : family.name + "_" + label;
}

}  // namespace planreg::internal
