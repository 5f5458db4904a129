#include "planreg/selector.h"

#include <bit>
#include <limits>

#include "lib/plan/resolve.h"
#include "lib/select/advice.h"
#include "lib/select/answer_cache.h"
#include "lib/select/explain.h"
#include "lib/select/miss_log.h"
#include "lib/select/ranking.h"
#include "lib/store/parameters.h"

namespace planreg {
namespace {

void MixIntoKey(std::string_view name, uint64_t first, uint64_t second, internal::Hash128* key) {
  const internal::Hash128 hash = internal::HashBytes(name);
  const uint64_t words[] = {key->high, key->low, hash.high, hash.low, first, second};
  *key = internal::HashBytes({reinterpret_cast<const char*>(words), sizeof words});
}

uint64_t BitsOf(const ParameterValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return std::bit_cast<uint64_t>(*real);
  return value == ParameterValue(true) ? 1 : 0;
}

// Each list follows its length, so no two queries give the same sequence.
[[gnu::noinline]] internal::Hash128 KeyWithOverrides(const Problem& problem, const Query& query) {
  internal::Hash128 key = internal::KeyOf(problem);
  MixIntoKey(query.kernel, query.parameters.size() << 32 | query.typed_parameters.size(),
             query.bans.size(), &key);
  for (const Parameter& parameter : query.parameters) {
    MixIntoKey(parameter.name, std::bit_cast<uint64_t>(parameter.value), 0, &key);
  }
  for (const auto& [name, value] : query.typed_parameters) {
    const auto* text = std::get_if<std::string_view>(&value);
    MixIntoKey(name, value.index(), BitsOf(value), &key);
    if (text) MixIntoKey(*text, 0, 0, &key);
  }
  for (const Ban& ban : query.bans) {
    MixIntoKey(ban.kernel, ban.where.size(), 0, &key);
    for (const Range& range : ban.where) MixIntoKey(range.variable, range.low, range.high, &key);
  }
  return key;
}

internal::Hash128 CacheKey(const Problem& problem, const Query& query) {
  constexpr uint64_t kOddMixer = 0x9E3779B97F4A7C15;
  const uint64_t options = (query.deterministic || problem.traits().deterministic ? 1 : 0) |
                           (query.constant_weights ? 2 : 0) | (query.model_only ? 4 : 0) |
                           (query.refuse_extrapolated ? 8 : 0) |
                           static_cast<uint64_t>(query.scope) << 4;
  const bool has_overrides = !query.bans.empty() || !query.kernel.empty() ||
                             !query.parameters.empty() || !query.typed_parameters.empty();
  const auto [high, low] =
      has_overrides ? KeyWithOverrides(problem, query) : internal::KeyOf(problem);
  return {high ^ query.max_workspace_bytes * kOddMixer, low + options * kOddMixer};
}

}  // namespace

std::string_view ToString(Source source) {
  constexpr std::string_view kWords[] = {"pinned", "measured", "modelled", "extrapolated"};
  return kWords[static_cast<size_t>(source) % std::size(kWords)];
}

struct Selector::State {
  internal::DeviceIndex index;
  internal::AnswerCache cache;
  internal::MissLog miss_log;

  State(internal::DeviceIndex built, const SelectorOptions& options)
      : index(std::move(built)),
        cache(index.buckets.size() <= std::numeric_limits<uint16_t>::max() ? options.cache_bytes
                                                                           : 0),
        miss_log(options.miss_log_capacity) {}

  [[gnu::always_inline]] Selection SelectThroughCache(const Problem& problem,
                                                      std::span<Candidate> candidates,
                                                      const Query& query) {
    const internal::Hash128 key = CacheKey(problem, query);
    if (internal::AnswerCache::Answer answer; cache.Find(key, candidates, &answer)) {
      const std::vector<internal::Lane>& lanes = index.buckets[answer.bucket].lanes;
      for (Candidate& candidate : candidates.first(answer.count)) {
        candidate.kernel = lanes[candidate.handle & ~internal::kConstantWeightsFlag].name;
      }
      return {.count = answer.count, .ignored = answer.ignored};
    }
    return RankAndRemember(problem, candidates, query, key.high, key.low);
  }

  [[gnu::noinline]] Selection SelectAndLog(const Problem& problem, std::span<Candidate> candidates,
                                           const Query& query) {
    const Selection selection = SelectThroughCache(problem, candidates, query);
    if (!selection.ok() || candidates[0].source >= Source::kModelled) miss_log.Add(problem);
    return selection;
  }

  // Out of line, and with the key in registers, which keeps the path of a remembered answer short.
  [[gnu::noinline]] Selection RankAndRemember(const Problem& problem,
                                              std::span<Candidate> candidates, const Query& query,
                                              uint64_t key_high, uint64_t key_low) {
    const internal::BucketIndex* bucket = index.FindBucket(problem);
    const Selection selection = internal::Rank(index, bucket, problem, query, candidates);
    if (selection.ok()) {
      const auto position = static_cast<uint16_t>(bucket - index.buckets.data());
      cache.Store({key_high, key_low}, candidates.first(selection.count),
                  selection.count < candidates.size(),
                  {selection.count, position, selection.ignored});
    }
    return selection;
  }
};

Selector::Selector(std::unique_ptr<State> state) : state_(std::move(state)) {}
Selector::~Selector() = default;
Selector::Selector(Selector&&) noexcept = default;
Selector& Selector::operator=(Selector&&) noexcept = default;

Result<Selector> Selector::Create(const Registry& registry, const SelectorOptions& options) {
  return Create({&registry, 1}, options);
}

Result<Selector> Selector::Create(std::span<const Registry> layers,
                                  const SelectorOptions& options) {
  constexpr size_t kMaxMissLogCapacity = 1 << 20;
  if (options.miss_log_capacity > kMaxMissLogCapacity) {
    return internal::Error(StatusCode::kLimitExceeded, "a miss log holds at most {} problems",
                           kMaxMissLogCapacity);
  }
  PLANREG_ASSIGN(internal::DeviceIndex index, internal::DeviceIndex::Create(layers, options));
  return Selector(std::make_unique<State>(std::move(index), options));
}

Selection Selector::Select(const Problem& problem, std::span<Candidate> candidates,
                           const Query& query) const noexcept {
  if (candidates.empty()) {
    return {.code = StatusCode::kInvalidArgument, .reason = "there is no room for a candidate"};
  }
  // Each branch builds the result in the caller's memory; a copy would wait for its stores.
  if (!state_->miss_log.is_enabled()) return state_->SelectThroughCache(problem, candidates, query);
  return state_->SelectAndLog(problem, candidates, query);
}

Configuration Selector::ConfigurationOf(const Problem& problem,
                                        const Candidate& candidate) const noexcept {
  const internal::BucketIndex* bucket = state_->index.FindBucket(problem);
  const internal::Lane* lane = bucket ? bucket->LaneOf(candidate) : nullptr;
  if (!lane) return {};
  return internal::ConfigurationOf(*bucket->groups[lane->group].family, *lane->descriptor);
}

Status Selector::Resolve(const Problem& problem, const Candidate& candidate, Plan* plan) const {
  if (!plan) return internal::Invalid("there is no plan to fill");
  if (!plan->data_) *plan = Plan();
  return internal::ResolvePlan(state_->index, problem, candidate, plan->data_.get());
}

Explanation Selector::Explain(const Problem& problem, const Query& query) const {
  return internal::ExplainChoice(state_->index, problem, query);
}

Advice Selector::Advise(const Problem& problem, std::span<Candidate> worth_timing,
                        const Query& query) const {
  return internal::AdviseTimings(state_->index, problem, query, worth_timing);
}

std::string Selector::MissLog() const { return state_->miss_log.ToText(); }
const DeviceInfo& Selector::device() const { return state_->index.entry; }
bool Selector::is_nearest_device() const { return state_->index.is_nearest; }
const std::string& Selector::staleness() const { return state_->index.staleness; }

}  // namespace planreg
