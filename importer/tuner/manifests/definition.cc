#include "importer/tuner/manifests/definition.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "importer/tuner/manifests/embedded.h"
#include "importer/tuner/manifests/manifest_table.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"
#include "planreg/writer.h"

namespace planreg::importer {
namespace {

// Takes a trailing "if <expression>" off the text.
SettingSpec SplitCondition(std::string_view text) {
  const size_t at = text.find(" if ");
  SettingSpec setting{.name = std::string(internal::TrimSpace(text.substr(0, at)))};
  if (at != std::string_view::npos) setting.when = text.substr(at + 4);
  return setting;
}

SettingSpec ParseDefine(std::string_view text) {
  SettingSpec define = SplitCondition(text);
  if (const size_t equals = define.name.find('='); equals != std::string::npos) {
    define.expression = define.name.substr(equals + 1);
    define.name = internal::TrimSpace(define.name.substr(0, equals));
  } else {
    define.expression = define.name;
    for (char& c : define.name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  return define;
}

SettingSpec ParseArgument(std::string_view text) {
  using Kind = PlanArgument::Kind;
  constexpr std::pair<std::string_view, Kind> kPrefixes[] = {{"int ", Kind::kInt},
                                                             {"uint ", Kind::kUint},
                                                             {"long ", Kind::kLong},
                                                             {"float ", Kind::kFloat}};
  SettingSpec argument = SplitCondition(text);
  // "map NAME of BUFFER"
  if (const size_t of = argument.name.find(" of ");
      argument.name.starts_with("map ") && of != std::string::npos) {
    const std::string_view words = argument.name;
    return {std::string(internal::TrimSpace(words.substr(of + 4))),
            std::string(internal::TrimSpace(words.substr(0, of).substr(3))), argument.when,
            Kind::kTensorMap};
  }
  for (const auto& [prefix, kind] : kPrefixes) {
    if (argument.name.starts_with(prefix))
      return {"", argument.name.substr(prefix.size()), argument.when, kind};
  }
  return argument;
}

class DefinitionReader {
 public:
  DefinitionReader(const FamilyFolder& folder, const toml::table& manifest)
      : folder_(folder), manifest_(manifest) {}

  Result<std::vector<FamilyDefinition>> Read() {
    reader_.AllowKeys(
        manifest_,
        {"name",    "description", "operation",  "directions", "parameters",    "constraints",
         "presets", "label",       "reqs",       "fallback",   "deterministic", "exact_only",
         "values",  "tables",      "layouts",    "scratch",    "lists",         "steps",
         "cost",    "explain",     "dimensions", "tensors",    "reference",     "preset_defaults",
         "api",     "tensor_maps", "tolerance"});
    family_.origin = folder_.PathOf("family.toml");
    family_.is_built_in = folder_.is_built_in();
    ReadOperation();
    const FamilyDefinition operation_alone = family_;
    ReadSpace();
    ReadExpressions();
    ReadCost();
    ReadTensorMaps();
    if (const toml::node* tolerance = manifest_.get("tolerance")) ReadTolerance(*tolerance);
    for (const toml::node* step : reader_.List(manifest_.get("steps")))
      ReadStep(step, &family_.spec);
    std::vector<FamilyDefinition> families = {family_};
    if (manifest_.contains("reference")) families.push_back(ReadReference(operation_alone));
    PLANREG_TRY(reader_.status());
    for (const FamilyDefinition& family : families) {
      PLANREG_TRY(internal::At(family.origin, Writer().AddFamily(family.spec).status()));
    }
    return families;
  }

 private:
  void ReadOperation() {
    FamilySpec& spec = family_.spec;
    spec.name = reader_.Text(manifest_.get("name"));
    spec.operation = internal::LowerCase(reader_.Text(manifest_.get("operation")));
    const std::string api = reader_.Text(manifest_.get("api"), "opencl");
    if (api != "opencl" && api != "cuda")
      reader_.Fail(*manifest_.get("api"), "expected opencl or cuda");
    spec.api = api == "cuda" ? Api::kCuda : Api::kOpenCl;
    for (const toml::node* node : reader_.List(manifest_.get("directions"))) {
      const auto direction =
          internal::ValueFor<Direction>(internal::kDirectionWords, reader_.Text(node));
      if (!direction)
        reader_.Fail(*node, "expected forward, backward_data, backward_weights or backward");
      family_.directions.push_back(direction.value_or(Direction::kForward));
    }
    if (family_.directions.empty()) family_.directions = {Direction::kForward};
    for (const auto& [name, node] : reader_.Table(manifest_.get("dimensions"))) {
      spec.dimensions.emplace_back(name.str());
      family_.dimension_ranges.push_back(ReadDimension(node));
    }
    for (const toml::node* node : reader_.List(manifest_.get("tensors"))) {
      const toml::table& tensor = reader_.Table(node);
      reader_.AllowKeys(tensor, {"name", "shape", "type", "access", "range"});
      const std::string access = reader_.Text(tensor.get("access"), "read");
      if (access != "read" && access != "write" && access != "read_write") {
        reader_.Fail(*node, "access must be read, write or read_write");
      }
      spec.tensors.push_back({reader_.Text(tensor.get("name")),
                              reader_.Expressions(tensor.get("shape")),
                              reader_.Expression(tensor.get("type"), "src_type"),
                              access == "read"    ? BufferRole::kInput
                              : access == "write" ? BufferRole::kOutput
                                                  : BufferRole::kInputOutput,
                              reader_.Expressions(tensor.get("range"))});
    }
  }

  DimensionRange ReadDimension(const toml::node& node) {
    const toml::table* table = node.as_table();
    if (table) reader_.AllowKeys(*table, {"values"});
    const std::vector<int64_t> numbers = reader_.Integers(table ? table->get("values") : &node);
    if (table && !numbers.empty())
      return {std::ranges::min(numbers), std::ranges::max(numbers), numbers};
    if (numbers.size() == 2 && numbers[0] <= numbers[1]) return {numbers[0], numbers[1]};
    reader_.Fail(node, "expected [lowest, highest], or a list such as { values = [64, 128] }");
    return {};
  }

  // A lone expression is the relative tolerance.
  void ReadTolerance(const toml::node& node) {
    const toml::table* table = node.as_table();
    if (table) reader_.AllowKeys(*table, {"relative", "absolute"});
    for (const toml::node* part :
         {table ? table->get("relative") : &node, table ? table->get("absolute") : nullptr}) {
      if (part && part->is_number() &&
          !(part->value_or(0.0) >= 0 && std::isfinite(part->value_or(0.0)))) {
        reader_.Fail(*part, "a tolerance must be finite and not negative");
      }
      family_.spec.tolerance.push_back(reader_.Expression(part, "0"));
    }
  }

  void ReadSpace() {
    std::vector<std::string>& names = family_.spec.parameters;
    for (const auto& [name, node] : reader_.Table(manifest_.get("parameters"))) {
      names.emplace_back(name.str());
      family_.space.push_back(reader_.Integers(&node));
    }
    const ParameterSpace usual = ReadPreset(manifest_.get("preset_defaults"), family_.space);
    for (const toml::node* preset : reader_.List(manifest_.get("presets")))
      family_.presets.push_back(ReadPreset(preset, usual));
    if (family_.presets.empty()) family_.presets = {usual};
  }

  ParameterSpace ReadPreset(const toml::node* preset, ParameterSpace space) {
    const std::vector<std::string>& names = family_.spec.parameters;
    for (const auto& [name, node] : reader_.Table(preset)) {
      const size_t index = std::find(names.begin(), names.end(), name.str()) - names.begin();
      if (index == names.size()) {
        reader_.Fail(node, fmt::format("unknown parameter '{}'", name.str()));
        break;
      }
      space[index] = reader_.Integers(&node);
      for (const int64_t value : space[index]) {
        if (std::count(family_.space[index].begin(), family_.space[index].end(), value) == 0)
          reader_.Fail(node, fmt::format("{} is not among the values of {}", value, name.str()));
      }
    }
    return space;
  }

  void ReadExpressions() {
    FamilySpec& spec = family_.spec;
    spec.description = reader_.Text(manifest_.get("description"));
    spec.label = reader_.Text(manifest_.get("label"));
    spec.is_fallback = reader_.Flag(manifest_.get("fallback"));
    spec.constraints = reader_.Expressions(manifest_.get("constraints"));
    spec.reqs = reader_.Expressions(manifest_.get("reqs"));
    spec.deterministic = reader_.Expression(manifest_.get("deterministic"), "1");
    spec.exact_only = reader_.Expression(manifest_.get("exact_only"), "0");
    spec.values = reader_.NamedExpressions(manifest_.get("values"));
    spec.scratch = reader_.NamedExpressions(manifest_.get("scratch"));
    spec.explain = reader_.NamedExpressions(manifest_.get("explain"));
    const toml::table& layouts = reader_.Table(manifest_.get("layouts"));
    reader_.AllowKeys(layouts, {"src", "wei", "dst"});
    spec.src_layout = reader_.Expression(layouts.get("src"), "0");
    spec.wei_layout = reader_.Expression(layouts.get("wei"), "0");
    spec.dst_layout = reader_.Expression(layouts.get("dst"), "0");
    for (const auto& [name, points] : reader_.Table(manifest_.get("tables"))) {
      InterpolationTable& table =
          spec.tables.emplace_back(InterpolationTable{std::string(name.str())});
      for (const toml::node* point : reader_.List(&points)) {
        const std::vector<const toml::node*> pair = reader_.List(point);
        if (pair.size() != 2 || !pair[0]->value<double>() || !pair[1]->value<double>()) {
          return reader_.Fail(*point, "expected a point [x, y]");
        }
        table.points.emplace_back(pair[0]->value_or(0.0), pair[1]->value_or(0.0));
      }
    }
  }

  void ReadCost() {
    const toml::table& cost = reader_.Table(manifest_.get("cost"));
    reader_.AllowKeys(cost, {"model", "terms", "features"});
    const std::string model = reader_.Text(cost.get("model"), "generic");
    if (model != "generic" && model != "tiled" && model != "analytic" && model != "none") {
      reader_.Fail(*cost.get("model"), "the model must be tiled, generic, analytic or none");
    }
    family_.spec.cost_model = model == "tiled"      ? CostModel::kTiled
                              : model == "analytic" ? CostModel::kAnalytic
                              : model == "none"     ? CostModel::kNone
                                                    : CostModel::kGeneric;
    family_.spec.terms = reader_.NamedExpressions(cost.get("terms"));
    family_.spec.features = reader_.NamedExpressions(cost.get("features"));
  }

  void ReadTensorMaps() {
    const toml::table& maps = reader_.Table(manifest_.get("tensor_maps"));
    for (const auto& [name, node] : maps) {
      const toml::table& own = reader_.Table(&node);
      reader_.AllowKeys(own, {"like", "element_bytes", "sizes", "strides_bytes", "box",
                              "element_strides", "lower_corner", "upper_corner", "swizzle_bytes",
                              "l2_promotion_bytes", "rounds_to_tf32"});
      const toml::table& like = reader_.Table(maps.get(reader_.Text(own.get("like"))));
      if (own.contains("like") && (like.empty() || like.contains("like"))) {
        reader_.Fail(node, "`like` must name a tensor map that has no `like` itself");
      }
      const auto key = [&](std::string_view word) {
        return (own.contains(word) ? own : like).get(word);
      };
      const TensorMapSpec usual;
      family_.spec.tensor_maps.push_back(
          {std::string(name.str()), reader_.Expression(key("element_bytes"), usual.element_bytes),
           reader_.Expressions(key("sizes")), reader_.Expressions(key("strides_bytes")),
           reader_.Expressions(key("box")), reader_.Expressions(key("element_strides")),
           reader_.Expressions(key("lower_corner")), reader_.Expressions(key("upper_corner")),
           reader_.Expression(key("swizzle_bytes"), usual.swizzle_bytes),
           reader_.Expression(key("l2_promotion_bytes"), usual.l2_promotion_bytes),
           reader_.Expression(key("rounds_to_tf32"), usual.rounds_to_tf32)});
    }
  }

  // The strings of a list, with each "@name" replaced by that list's.
  void ExpandList(const toml::node* list, int depth, std::vector<std::string>* texts) {
    constexpr int kMaxDepth = 8;
    constexpr size_t kMaxLength = 1024;
    if (depth == 0) expanded_count_ = 0;
    for (const toml::node* item : reader_.List(list)) {
      if (!reader_.status().ok()) return;
      const std::string text = reader_.Expression(item, "");
      const toml::node* named = text.starts_with('@')
                                    ? reader_.Table(manifest_.get("lists")).get(text.substr(1))
                                    : nullptr;
      if (depth > kMaxDepth || ++expanded_count_ > kMaxLength) {
        reader_.Fail(
            *item, fmt::format("lists may nest {} deep and hold {} entries", kMaxDepth, kMaxLength),
            StatusCode::kLimitExceeded);
      } else if (named) {
        ExpandList(named, depth + 1, texts);
      } else if (text.starts_with('@')) {
        reader_.Fail(*item, fmt::format("unknown list '{}'", text.substr(1)));
      } else {
        texts->push_back(text);
      }
    }
  }

  std::vector<SettingSpec> ReadSettings(const toml::node* list,
                                        SettingSpec (*parse)(std::string_view)) {
    std::vector<std::string> texts;
    ExpandList(list, 0, &texts);
    std::vector<SettingSpec> settings;
    settings.reserve(texts.size());
    for (const std::string& text : texts) settings.push_back(parse(text));
    return settings;
  }

  // Line ends must change neither the revision nor what the compiler says.
  void ReadSource(const toml::node& list, const std::string& name, FamilySpec* spec) {
    if (std::any_of(spec->sources.begin(), spec->sources.end(),
                    [&](const SourceFile& file) { return file.name == name; })) {
      return;
    }
    Result<std::string> text = folder_.Read(name);
    if (!text.ok()) return reader_.Fail(list, text.status().message());
    std::erase(*text, '\r');
    spec->sources.push_back({name, fmt::format("#line 1 \"{}\"\n{}", name, *text)});
  }

  void ReadStep(const toml::node* node, FamilySpec* spec) {
    const toml::table& table = reader_.Table(node);
    reader_.AllowKeys(table,
                      {"kernel", "zero", "when", "sources", "defines", "options", "global", "local",
                       "local_bytes", "args", "shared_bytes", "cluster", "dependent_launch"});
    StepSpec& step = spec->steps.emplace_back();
    step.kernel = reader_.Text(table.get("kernel"));
    std::vector<std::string> zeroed;
    ExpandList(table.get("zero"), 0, &zeroed);
    if (zeroed.size() > 1) reader_.Fail(*table.get("zero"), "a step fills only one buffer");
    step.zero = zeroed.empty() ? "" : zeroed[0];
    step.when = reader_.Expression(table.get("when"), "1");
    ExpandList(table.get("sources"), 0, &step.sources);
    for (const std::string& name : step.sources) ReadSource(*table.get("sources"), name, spec);
    step.defines = ReadSettings(table.get("defines"), ParseDefine);
    step.options = ReadSettings(table.get("options"), SplitCondition);
    step.global = reader_.Expressions(table.get("global"));
    step.local = reader_.Expressions(table.get("local"));
    step.local_bytes = reader_.Expression(table.get("local_bytes"), "0");
    step.arguments = ReadSettings(table.get("args"), ParseArgument);
    step.shared_bytes = reader_.Expression(table.get("shared_bytes"), "0");
    step.cluster = reader_.Expressions(table.get("cluster"));
    step.dependent_launch = reader_.Expression(table.get("dependent_launch"), "0");
  }

  FamilyDefinition ReadReference(FamilyDefinition reference) {
    const toml::node* node = manifest_.get("reference");
    if (reference.spec.dimensions.empty())
      reader_.Fail(*node, "only a new operation has a reference");
    reference.spec.name = ReferenceFamilyName(reference.spec.operation);
    reference.spec.description = "The kernel that results are checked against";
    reference.spec.is_fallback = true;
    reference.presets = {{}};
    ReadStep(node, &reference.spec);
    return reference;
  }

  const FamilyFolder& folder_;
  const toml::table& manifest_;
  ManifestReader reader_;
  FamilyDefinition family_;
  size_t expanded_count_ = 0;  // With each "@name", since even empty lists take time to visit.
};

Result<std::vector<FamilyDefinition>> LoadFrom(const FamilyFolder& folder) {
  PLANREG_ASSIGN(const toml::table manifest, ReadManifest(folder));
  return DefinitionReader(folder, manifest).Read();
}

}  // namespace

bool FamilyDefinition::Serves(const Problem& problem) const {
  const internal::Requirements of = internal::RequirementsOf(problem);
  if (std::count(directions.begin(), directions.end(), of.direction) == 0) return false;
  if (spec.dimensions.empty()) return spec.operation == of.signature;
  const Result<Problem> smallest = SmallestProblem();
  return smallest.ok() && internal::RequirementsOf(*smallest).signature == of.signature;
}

Result<Problem> FamilyDefinition::SmallestProblem() const {
  std::vector<Dimension> sizes(spec.dimensions.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = {spec.dimensions[i], dimension_ranges[i].low};
  return Problem::Custom(spec.operation, sizes, {});
}

std::string ReferenceFamilyName(std::string_view operation) {
  std::string name = std::string(operation) + "_reference";
  std::ranges::replace(name, '.', '_');
  return name;
}

Result<std::vector<FamilyDefinition>> LoadFamily(const std::string& folder) {
  return LoadFrom(FamilyFolder(folder, false));
}

Result<std::vector<FamilyDefinition>> LoadBuiltInFamilies() {
  constexpr std::string_view kManifest = "/family.toml";
  std::vector<FamilyDefinition> families;
  for (const EmbeddedFile& file : EmbeddedFiles()) {
    if (!file.path.ends_with(kManifest)) continue;
    const std::string folder(file.path.substr(0, file.path.size() - kManifest.size()));
    PLANREG_ASSIGN(const auto loaded, LoadFrom(FamilyFolder(folder, true)));
    families.insert(families.end(), loaded.begin(), loaded.end());
  }
  return families;
}

}  // namespace planreg::importer
