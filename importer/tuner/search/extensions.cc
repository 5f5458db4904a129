#include "importer/tuner/search/extensions.h"

#include <fmt/core.h>

#include <functional>

#include "lib/problem/normal.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

struct TraitChange {
  Extension extension;
  std::function<void(Traits*)> apply;
};

DataType Traits::*OutputTypeOf(Direction direction) {
  if (direction == Direction::kBackwardData) return &Traits::src_type;
  return direction == Direction::kBackwardWeights ? &Traits::wei_type : &Traits::dst_type;
}

std::vector<TraitChange> ChangesFor(const Traits& traits) {
  const auto output = OutputTypeOf(traits.direction);
  const bool is_integer =
      internal::ElementBits(traits.src_type) == 8 && output == &Traits::dst_type;
  const DataType narrow = is_integer ? DataType::kS8 : DataType::kF16;
  const DataType other = internal::ElementBits(traits.*output) == 32 ? narrow : DataType::kF32;
  const int bytes = internal::ElementBits(other) / 8;
  std::vector<TraitChange> changes = {
      {{fmt::format("{}-byte output", bytes), fmt::format("c_size == {}", bytes)},
       [=](Traits* changed) { changed->*output = other; }}};
  if (traits.direction == Direction::kBackwardData) return changes;

  const bool is_gradient = traits.direction == Direction::kBackwardWeights;
  if (traits.bias_type == DataType::kNone) {
    changes.push_back({{is_gradient ? "bias gradient" : "bias", "bias_type != 'none'"},
                       [](Traits* changed) { changed->bias_type = DataType::kF32; }});
  } else {
    changes.push_back({{"no bias", "bias_type == 'none'"},
                       [](Traits* changed) { changed->bias_type = DataType::kNone; }});
  }
  if (!is_gradient && traits.post_ops[0].kind == PostOpKind::kNone) {
    changes.push_back({{"post-ops", "post_ops > 0"}, [](Traits* changed) {
                         changed->post_ops = {PostOp{.kind = PostOpKind::kSum},
                                              PostOp{.kind = PostOpKind::kRelu}};
                       }});
  }
  return changes;
}

}  // namespace

std::vector<Variation> VariationsOf(const Problem& like) {
  if (internal::IsCustom(like) || like.operation() == "reorder" || like.operation() == "bnorm")
    return {};
  Traits all = like.traits();
  std::vector<Extension> extensions;
  std::vector<Variation> variations;
  for (const TraitChange& change : ChangesFor(like.traits())) {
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
