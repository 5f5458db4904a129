#include "importer/tuner/search/targets.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

// A reorder bucket has few kernels, and this much of an ordinary bucket's time.
constexpr double kReorderShare = 0.1;

double WorkOf(const WeightedProblem& entry) {
  return static_cast<double>(entry.count) * entry.problem.OperationCount();
}

// Channels first to last and back, weights, and a blocked layout.
Target ReorderTarget(DataType type) {
  constexpr std::pair<std::string_view, std::string_view> kTags[] = {
      {"abcdef", "acdebf"}, {"acdebf", "abcdef"}, {"abcdef", "adefcb"}, {"aBcdef16b", "acdebf"}};
  constexpr Extents kExtents = {2, 32, 3, 5, 7, 3};
  Target target;
  for (const auto& [from, to] : kTags) {
    target.likes.push_back(
        *internal::ReorderProblem(kExtents, type, *Layout::Parse(from), *Layout::Parse(to)));
  }
  return target;
}

// An inner product's random shapes would teach a model nothing about convolutions.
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
                        [](const Problem& known) { return known.operation() != "ip"; });
}

// A reorder costs as much as a batch normalisation, so each usual layout needs its own kernels.
void AddLikes(const Problem& problem, Target* target) {
  const Problem open = WithOpenLayouts(problem);
  if (problem.operation() != "bnorm") return AddLike(open, target);
  const bool is_first = problem.traits().src_layout == Layout::Plain();
  for (const bool first : {is_first, !is_first}) {
    Traits traits = open.traits();
    traits.src_layout = first ? Layout::Plain() : Layout::ChannelsLast();
    AddLike(*internal::WithTraits(open, traits), target);
  }
}

// In batch normalisations that take sums, reading for the sums and for the results rise together.
// Only those without sums tell a model what each costs.
void AddLikesWithoutSums(Target* target) {
  for (const Problem& like : std::vector(target->likes)) {
    if (!TakesSums(like)) continue;
    Traits traits = like.traits();
    traits.batch_norm.given_statistics = true;
    if (traits.direction == Direction::kBackward) traits.direction = Direction::kBackwardData;
    const Problem twin = *internal::WithTraits(like, traits);
    if (std::none_of(target->likes.begin(), target->likes.end(),
                     [&](const Problem& known) { return RegimeOf(known) == RegimeOf(twin); })) {
      target->likes.push_back(twin);
    }
  }
}

}  // namespace

bool TakesSums(const Problem& problem) {
  const Traits& traits = problem.traits();
  const BatchNormFlags& flags = traits.batch_norm;
  return problem.operation() == "bnorm" &&
         (!flags.given_statistics ||
          (traits.direction == Direction::kBackward && (flags.scale || flags.shift)));
}

std::string RegimeOf(const Problem& like) {
  if (like.operation() == "reorder") return internal::TraitsExpression(like);
  if (like.operation() != "bnorm") return "";
  return fmt::format("{} {}", like.traits().src_layout == Layout::Plain(), TakesSums(like));
}

Problem WithOpenLayouts(const Problem& problem) {
  if (problem.operation() == "reorder") return problem;
  Traits traits = problem.traits();
  traits.src_layout = traits.wei_layout = traits.dst_layout = Layout();
  traits.deterministic = false;
  const Result<Problem> open = internal::WithTraits(problem, traits);
  return open.ok() ? *open : problem;
}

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
    // The bucket also answers for a fused ReLU, whose mask has the layout of the data.
    if (entry.problem.operation() == "bnorm") reordered_types.try_emplace(8, DataType::kU8);
  }
  for (Target& target : targets) AddLikesWithoutSums(&target);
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
