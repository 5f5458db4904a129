#include "importer/tuner/search/targets.h"

#include <algorithm>
#include <map>

#include "importer/operations/operation.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

// A reorder bucket has few kernels, and this much of an ordinary bucket's time.
constexpr double kReorderShare = 0.1;

double WorkOf(const WeightedProblem& entry) {
  return static_cast<double>(entry.count) * entry.problem.OperationCount();
}

// Channels first to last and back, weights, a blocked layout, and padded channels.
Target ReorderTarget(DataType type) {
  constexpr std::pair<std::string_view, std::string_view> kTags[] = {{"abcdef", "acdebf"},
                                                                     {"acdebf", "abcdef"},
                                                                     {"abcdef", "adefcb"},
                                                                     {"aBcdef16b", "acdebf"},
                                                                     {"acdefb", "acdefB16b"}};
  constexpr Extents kExtents = {2, 32, 3, 5, 7, 3};
  Target target;
  for (const auto& [from, to] : kTags) {
    target.likes.push_back(
        *internal::ReorderProblem(kExtents, type, *Layout::Parse(from), *Layout::Parse(to)));
  }
  return target;
}

void AddLike(const Problem& like, Target* target) {
  const std::string traits = internal::TraitsExpression(like);
  std::vector<Problem>& likes = target->likes;
  if (std::any_of(likes.begin(), likes.end(), [&](const Problem& known) {
        return internal::TraitsExpression(known) == traits;
      })) {
    return;
  }
  likes.push_back(like);
  std::stable_partition(likes.begin(), likes.end(),
                        [](const Problem& known) { return !ToolsFor(known).trains_last; });
}

// The same problem with each layout `any`, where it can be.
Problem WithOpenLayouts(const Problem& problem) {
  Traits traits = problem.traits();
  traits.src_layout = traits.wei_layout = traits.dst_layout = Layout();
  traits.deterministic = false;
  const Result<Problem> open = internal::WithTraits(problem, traits);
  return open.ok() ? *open : problem;
}

void AddLikes(const Problem& problem, Target* target) {
  const Problem open = WithOpenLayouts(problem);
  const auto tuned_layouts = ToolsFor(problem).tuned_layouts;
  if (tuned_layouts == nullptr) return AddLike(open, target);
  Traits traits = open.traits();
  for (const Layout layout : tuned_layouts(problem.traits())) {
    traits.src_layout = layout;
    AddLike(*internal::WithTraits(open, traits), target);
  }
}

void AddSimplerLikes(Target* target) {
  for (const Problem& like : std::vector(target->likes)) {
    const OperationTools& tools = ToolsFor(like);
    if (tools.simpler_traits == nullptr) continue;
    const Problem simpler = *internal::WithTraits(like, tools.simpler_traits(like));
    if (std::none_of(target->likes.begin(), target->likes.end(), [&](const Problem& known) {
          return tools.regime(known) == tools.regime(simpler);
        })) {
      target->likes.push_back(simpler);
    }
  }
}

}  // namespace

bool Target::is_reorder() const { return internal::OperationOf(likes[0]).is_reorder; }

std::vector<Target> MakeTargets(std::span<const WeightedProblem> problems) {
  std::map<internal::Hash128, size_t> places;
  std::vector<WeightedProblem> distinct;
  for (const WeightedProblem& entry : problems) {
    const auto [place, is_new] =
        places.try_emplace(internal::KeyOf(entry.problem), distinct.size());
    if (is_new) distinct.push_back({entry.problem, 0, false});
    distinct[place->second].count += entry.count;
    distinct[place->second].is_exact |= entry.is_exact;
  }
  std::stable_sort(distinct.begin(), distinct.end(),
                   [](const auto& a, const auto& b) { return WorkOf(a) > WorkOf(b); });

  std::vector<Target> targets;
  std::map<int, DataType> reordered_types;
  double total_work = 0;
  for (const WeightedProblem& entry : distinct) {
    auto target = std::find_if(targets.begin(), targets.end(), [&](const Target& known) {
      return internal::RequirementsOf(known.likes[0]) == internal::RequirementsOf(entry.problem);
    });
    if (target == targets.end()) target = targets.insert(target, Target());
    AddLikes(entry.problem, &*target);
    if (entry.is_exact) target->exact.push_back(entry.problem);
    target->share += entry.is_exact ? WorkOf(entry) : 0;
    total_work += entry.is_exact ? WorkOf(entry) : 0;
    for (const internal::TensorInfo& tensor : internal::TensorsOf(entry.problem)) {
      if (tensor.slot == internal::Slot::kNone || tensor.type > DataType::kS32 ||
          target->is_reorder())
        continue;
      reordered_types.try_emplace(internal::ElementBits(tensor.type), tensor.type);
    }
    const DataType extra = ToolsFor(entry.problem).extra_reordered_type;
    if (extra != DataType::kNone) reordered_types.try_emplace(internal::ElementBits(extra), extra);
  }
  for (Target& target : targets) AddSimplerLikes(&target);
  // Half of the time is shared evenly, and half follows the workload's operations.
  const auto count = static_cast<double>(targets.size());
  for (Target& target : targets)
    target.share = total_work > 0 ? 0.5 + 0.5 * count * target.share / total_work : 1;
  for (const auto& [bits, type] : reordered_types) {
    Target reorder = ReorderTarget(type);
    reorder.share = kReorderShare;
    const auto given = std::find_if(targets.begin(), targets.end(), [&](const Target& known) {
      return internal::RequirementsOf(known.likes[0]) == internal::RequirementsOf(reorder.likes[0]);
    });
    if (given == targets.end()) targets.push_back(std::move(reorder));
  }
  std::stable_partition(targets.begin(), targets.end(),
                        [](const Target& target) { return target.is_reorder(); });
  double total_share = 0;
  for (const Target& target : targets) total_share += target.share;
  for (Target& target : targets) target.share /= total_share;
  return targets;
}

}  // namespace planreg::importer
