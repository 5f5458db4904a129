#include "importer/tuner/search/extensions.h"

#include <fmt/core.h>

#include "importer/operations/operation.h"
#include "lib/problem/normal.h"
#include "lib/problem/variables.h"

namespace planreg::importer {

std::vector<Variation> VariationsOf(const Problem& like) {
  const auto trait_changes = ToolsFor(like).trait_changes;
  if (trait_changes == nullptr) return {};
  Traits all = like.traits();
  std::vector<Extension> extensions;
  std::vector<Variation> variations;
  for (const TraitChange& change : trait_changes(like.traits())) {
    Traits traits = like.traits();
    change.apply(&traits);
    const Result<Problem> changed = internal::WithTraits(like, traits);
    if (!changed.ok()) continue;
    variations.push_back({{change.extension}, *changed});
    change.apply(&all);
    extensions.push_back(change.extension);
  }
  if (const Result<Problem> combined = internal::WithTraits(like, all);
      combined.ok() && variations.size() > 1) {
    variations.insert(variations.begin(), {extensions, *combined});
  }
  return variations;
}

std::string TypesExpression(const Problem& problem) {
  std::string text;
  for (const char* name : {"src_type", "wei_type", "dst_type"}) {
    const auto variable = internal::FindVariable(internal::RequirementsOf(problem).signature, name);
    const auto type = static_cast<DataType>(internal::ReadVariable(problem, variable->id));
    text += fmt::format("{}{} == '{}'", text.empty() ? "" : " && ", name,
                        type == DataType::kNone ? "none" : ToString(type));
  }
  return text;
}

}  // namespace planreg::importer
