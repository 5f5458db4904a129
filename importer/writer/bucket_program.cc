#include "importer/writer/bucket_program.h"

#include "lib/base/error.h"
#include "lib/expr/compiler.h"
#include "lib/problem/tensors.h"
#include "lib/problem/variables.h"
#include "lib/store/conditions.h"

namespace planreg::internal {
namespace {

std::unique_ptr<schema::ExpressionT> MakeExpression(std::string text, Value value) {
  auto expression = std::make_unique<schema::ExpressionT>();
  expression->text = std::move(text);
  expression->node = value.node;
  return expression;
}

Result<Value> CompileForKey(Compiler* compiler, const std::string& text) {
  PLANREG_ASSIGN(const Value value, compiler->Compile(text));
  if (value.dependencies & kOnLaunchConstant) {
    return Invalid("\"{}\" may not depend on a post-op constant, scale or zero point", text);
  }
  return value;
}

}  // namespace

BucketProgram::BucketProgram(std::string signature) : signature_(std::move(signature)) {
  graph_.Constant(0);
}

Status BucketProgram::AddTraits(const ByName<const Problem*>& timed_on, Value* fits,
                                schema::DescriptorT* descriptor) {
  Value any = graph_.Constant(0);
  Value layouts[kSlotCount] = {any, any, any};
  std::string text;
  for (const auto& [traits, problem] : timed_on) {
    if (!compiled_traits_.contains(traits)) {
      PLANREG_ASSIGN(const Value value, Compiler(signature_, &graph_).Compile(traits));
      compiled_traits_[traits] = value;
    }
    const Value matches = compiled_traits_[traits];
    any = graph_.Make(Opcode::Or, any, matches);
    text +=
        timed_on.size() == 1 ? traits : fmt::format("{}({})", text.empty() ? "" : " || ", traits);
    for (int slot = 0; slot < kSlotCount && !IsCustom(*problem); ++slot) {
      const Layout layout = SizeFreeLayout(*problem, slot);
      layouts[slot] =
          graph_.Make(Opcode::Select, matches, graph_.Constant(static_cast<double>(layout.code())),
                      layouts[slot]);
    }
  }
  descriptor->reqs.push_back(MakeExpression(text, any));
  descriptor->reqs.back()->name = "traits";
  for (const Value layout : layouts) descriptor->layouts.push_back(layout.node);
  *fits = graph_.Make(Opcode::And, *fits, any);
  return {};
}

Status BucketProgram::Add(const Family& family, const ByName<const Problem*>& timed_on,
                          schema::DescriptorT* descriptor) {
  std::vector<std::string> texts = descriptor->given_reqs;
  for (const auto& extension : descriptor->extensions) {
    if (!extension->works) texts.push_back(ReqOfFailedExtension(extension->condition));
  }
  const std::string& workspace = descriptor->given_workspace;
  Compiler compiler(signature_, &graph_);
  for (size_t i = 0; i < descriptor->parameters.size() && !(texts.empty() && workspace.empty());
       ++i) {
    const std::string& name = family.record.parameters[i];
    const double value = descriptor->parameters[i];
    if (!IsIdentifier(name) || compiler.Knows(name)) continue;
    PLANREG_TRY(compiler.Bind(name, graph_.Constant(value, value == std::floor(value))));
  }

  descriptor->reqs.clear();
  descriptor->layouts.clear();
  Value fits = graph_.Constant(1);
  for (const std::string& text : texts) {
    PLANREG_ASSIGN(const Value holds, At("reqs", CompileForKey(&compiler, text)));
    descriptor->reqs.push_back(MakeExpression(text, holds));
    fits = graph_.Make(Opcode::And, fits, holds);
  }
  if (!timed_on.empty()) PLANREG_TRY(AddTraits(timed_on, &fits, descriptor));
  descriptor->fits = fits.node;
  PLANREG_ASSIGN(const Value bytes,
                 At("workspace", CompileForKey(&compiler, workspace.empty() ? "0" : workspace)));
  descriptor->workspace_bytes = (bytes.is_integer ? bytes : graph_.Make(Opcode::Ceil, bytes)).node;
  return {};
}

Result<std::unique_ptr<schema::ExpressionT>> BucketProgram::AddCondition(const std::string& text) {
  Compiler compiler(signature_, &graph_);
  PLANREG_ASSIGN(const Value holds, CompileForKey(&compiler, text));
  return MakeExpression(text, holds);
}

}  // namespace planreg::internal
