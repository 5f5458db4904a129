#include "lib/select/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "lib/select/assessor.h"
#include "lib/select/failed_req.h"
#include "lib/select/ranking.h"
#include "lib/store/conditions.h"
#include "lib/store/parameters.h"

namespace planreg::internal {
namespace {

std::string ReqsObstacle(const BucketIndex& bucket, const Lane& lane, const Inputs& inputs,
                         const std::vector<double>& values) {
  const Family& family = *bucket.groups[lane.group].family;
  for (const auto* list : {&family.record.constraints, &family.record.reqs}) {
    for (const auto& req : *list) {
      if (Holds(values[req->node])) continue;
      return "needs " + req->text + WhyReqFails(family.program, values, req->node, *inputs.problem);
    }
  }
  if (HasMatrixOperand(inputs.problem->traits()) && !family.knows_matrix_operands)
    return "is of a family that knows no operand which all batches share; build the registry again";
  const Program* own_program = nullptr;
  std::vector<double> own_values;
  const schema::Descriptor& descriptor =
      bucket.EvaluateOwnReqs(lane, *inputs.problem, &own_values, &own_program);
  for (const schema::Expression* req : Items(descriptor.reqs())) {
    if (Holds(own_values[req->node()])) continue;
    if (const schema::Extension* failed = ExtensionBehind(*req, descriptor))
      return DescribeFailedExtension(View(failed->name()), View(failed->condition()));
    const std::string why = WhyReqFails(*own_program, own_values, req->node(), *inputs.problem);
    return View(req->name()) == "traits" ? "was not timed with these traits" + why
                                         : fmt::format("needs {}{}", View(req->text()), why);
  }
  return "has no valid cost or workspace size";
}

std::string QueryObstacleText(const Assessment& result, const Query& query) {
  switch (result.obstacle) {
    case Obstacle::kNoReorder:
      return "needs a reorder that the registry has no kernel for";
    case Obstacle::kBufferLimit:
      return fmt::format("needs {} bytes of workspace, more than the device's largest buffer",
                         result.workspace_bytes);
    case Obstacle::kUnchecked:
      return "was never checked or timed";
    case Obstacle::kOtherApi:
      return "is for callers that launch through CUDA";
    case Obstacle::kNotPacked:
      return "needs a program that is not packed for this device and API, and there is no compiler";
    case Obstacle::kBanned:
      return "is banned";
    case Obstacle::kNotDeterministic:
      return "is not deterministic";
    case Obstacle::kParameters:
      return "does not have the forced parameters";
    case Obstacle::kWorkspace:
      return fmt::format("needs {} bytes of workspace, and the limit is {}", result.workspace_bytes,
                         query.max_workspace_bytes);
    default:
      return {};
  }
}

KernelExplanation Introduce(const Family& family, const schema::Descriptor& descriptor) {
  KernelExplanation kernel{View(descriptor.name()), family.record.name,
                           StateWord(descriptor.state())};
  for (size_t i = 0; i < family.record.parameters.size(); ++i) {
    kernel.parameters.push_back({family.record.parameters[i], Span(descriptor.parameters())[i]});
  }
  kernel.configuration = ConfigurationOf(family, descriptor);
  return kernel;
}

void AddCosts(const LaneGroup& group, const Inputs& inputs, const std::vector<double>& values,
              const Assessment& result, KernelExplanation* kernel) {
  const schema::FamilyT& record = group.family->record;
  kernel->modelled_ns = result.time_ns();
  if (!inputs.coefficients.empty()) {
    for (size_t i = 0; i < record.terms.size(); ++i) {
      const double share_ns = inputs.coefficients[i + 1] * values[record.terms[i]->node];
      if (share_ns != 0) kernel->terms_ns.push_back({record.terms[i]->name, share_ns});
    }
    const double correction_ns = result.kernel_ns - static_cast<float>(values[record.time_ns]);
    if (group.correction) kernel->terms_ns.push_back({"correction", correction_ns});
  }
  if (result.reorders.time_ns > 0)
    kernel->terms_ns.push_back({"reorders", result.reorders.time_ns});
  for (const auto& fact : record.explain) kernel->facts.push_back({fact->name, values[fact->node]});
  if (result.launches > 0) kernel->facts.push_back({"launches", 1.0 * result.launches});
  kernel->facts.push_back({"workspace_bytes", static_cast<double>(result.workspace_bytes)});
}

// One entry for each lane, in order, then the rejected kernels. `telling` gets the lanes whose
// obstacles say most about why nothing fits: those that met their reqs, and the fallbacks.
std::vector<KernelExplanation> ExplainKernels(const BucketIndex& bucket, const Problem& problem,
                                              const Query& query, Assessor* assessor,
                                              std::vector<uint32_t>* telling) {
  std::vector<KernelExplanation> kernels;
  for (uint32_t number = 0; number < bucket.lanes.size(); ++number) {
    const Lane& lane = bucket.lanes[number];
    const LaneGroup& group = bucket.groups[lane.group];
    const Inputs inputs = InputsOf(*lane.descriptor, group.facts, &problem);
    std::vector<double> values(group.family->program.size());
    group.family->program.EvaluateAll(inputs, values.data());
    Assessment result;
    assessor->Assess({&number, 1}, &result);
    KernelExplanation& kernel = kernels.emplace_back(Introduce(*group.family, *lane.descriptor));
    kernel.obstacle = result.obstacle == Obstacle::kReqs
                          ? ReqsObstacle(bucket, lane, inputs, values)
                          : QueryObstacleText(result, query);
    if (result.obstacle == Obstacle::kFailedThere) {
      kernel.obstacle =
          "failed where " + DescribeRegion(bucket.FindRegion(lane, problem, true)->record());
    }
    if (kernel.obstacle.empty()) AddCosts(group, inputs, values, result, &kernel);
    if (group.family->record.is_fallback ||
        (result.obstacle != Obstacle::kReqs && result.obstacle != Obstacle::kUnchecked)) {
      telling->push_back(number);
    }
  }
  for (const Layer& layer : bucket.layers) {
    for (const schema::Measured& entry : layer.FindMeasured(problem)) {
      const uint32_t lane = layer.lanes[entry.group()][entry.descriptor()];
      if (lane == kNoLane || kernels[lane].measured_ns > 0) continue;
      kernels[lane].measured_ns = entry.time_ns();
    }
    size_t position = 0;
    for (const schema::Group* group : Items(layer.bucket->record->groups())) {
      const Family& family = *layer.bucket->families[position++];
      for (const schema::Descriptor* descriptor : Items(group->descriptors())) {
        if (descriptor->state() != schema::State::Rejected ||
            bucket.FindLane(View(descriptor->name())) != kNoLane) {
          continue;
        }
        kernels.emplace_back(Introduce(family, *descriptor)).obstacle = "failed in the build";
      }
    }
  }
  return kernels;
}

std::string OverrideNote(std::string_view kind, std::string_view name,
                         const std::vector<KernelExplanation>& kernels) {
  const auto kernel = std::find_if(kernels.begin(), kernels.end(),
                                   [&](const auto& known) { return known.kernel == name; });
  if (kernel != kernels.end() && kernel->obstacle.empty()) {
    return fmt::format("{} {} applies", kind, name);
  }
  return fmt::format(
      "{} {} was ignored: it {}", kind, name,
      kernel == kernels.end() ? "is not a kernel for such problems" : kernel->obstacle);
}

void NotePins(const BucketIndex& bucket, const Problem& problem, const Assessor& assessor,
              Explanation* explanation) {
  const IndexedPin* applied = nullptr;
  for (const Layer& layer : bucket.layers) {
    std::vector<const IndexedPin*> pins = {layer.FindExactPin(problem)};
    for (const IndexedPin& pin : layer.range_pins) {
      if (assessor.PinApplies(pin)) pins.push_back(&pin);
    }
    for (const IndexedPin* pin : pins) {
      if (!pin) continue;
      const std::string_view kernel = View(pin->record->kernel());
      if (applied) {
        const schema::Expression* condition = pin->record->condition();
        explanation->notes.push_back(
            fmt::format("the pin of {} ({}) is shadowed by that of {}", kernel,
                        condition ? RangesOfPin(View(condition->text())) : "exact",
                        View(applied->record->kernel())));
        continue;
      }
      explanation->notes.push_back(OverrideNote("the pin of", kernel, explanation->kernels));
      if (pin->lane != kNoLane && explanation->kernels[pin->lane].obstacle.empty()) applied = pin;
    }
  }
}

// Of the kernels that fit and would be listed by their models.
void NoteExtrapolation(const BucketIndex& bucket, const Problem& problem, const Query& query,
                       const Assessor& assessor, std::string_view pick, Explanation* explanation) {
  for (uint32_t number = 0; number < bucket.lanes.size(); ++number) {
    KernelExplanation& kernel = explanation->kernels[number];
    if (!kernel.obstacle.empty() || (kernel.measured_ns > 0 && !query.model_only)) continue;
    if (query.refuse_extrapolated && kernel.kernel != pick && assessor.IsExtrapolated(number)) {
      kernel.obstacle = "was not timed at such sizes";
    } else if (const Region* untried = bucket.FindRegion(bucket.lanes[number], problem, false)) {
      explanation->notes.push_back(
          fmt::format("{} ranks last: only other kernels were timed where {}", kernel.kernel,
                      DescribeRegion(untried->record())));
    }
  }
}

// Empty if some kernel has a parameter of that name.
std::string WhyNameIsUnknown(std::string_view name, const std::vector<KernelExplanation>& kernels) {
  std::set<std::string_view> known;
  for (const KernelExplanation& kernel : kernels) {
    if (kernel.configuration.Find(name)) return {};
    for (const TypedParameter parameter : kernel.configuration) known.insert(parameter.name);
  }
  return fmt::format("no kernel has a parameter {}; they have {}{}", name, fmt::join(known, ", "),
                     known.empty() ? "none" : "");
}

// With no assessor, there are no kernels at all.
void NoteDroppedParameters(const Query& query, const Assessor* assessor, Explanation* explanation) {
  std::string kept;
  for (size_t i = 0; i < CountForced(query); ++i) {
    const TypedParameter forced = ForcedParameter(query, i);
    const std::string text = fmt::format("{}={}", forced.name, ToString(forced.value));
    if (assessor && assessor->KeepsParameter(i)) {
      kept += (kept.empty() ? " together with " : ", ") + text;
    } else {
      const std::string unknown =
          assessor ? WhyNameIsUnknown(forced.name, explanation->kernels) : "";
      explanation->notes.push_back(
          fmt::format("the forced parameter {} was ignored: {}", text,
                      unknown.empty() ? "no kernel that fits has it" + kept : unknown));
    }
  }
}

std::string UnusableBanNote(const BucketIndex* bucket, const Problem& problem, const Ban& ban) {
  for (const Range& range : ban.where) {
    if (!bucket || !bucket->HasKernelOrFamily(ban.kernel) || IsInRanges(problem, {&range, 1}))
      continue;
    return fmt::format("the ban of {} holds for all sizes: {} has no size called '{}'", ban.kernel,
                       problem.operation(), range.variable);
  }
  return fmt::format("the ban of {} was ignored: the device has no such kernel or family",
                     ban.kernel);
}

// The brief reason, then each distinct obstacle with the first kernel that it stops.
std::string FullReason(const DeviceIndex& index, const Problem& problem, std::string_view brief,
                       const std::vector<KernelExplanation>& kernels, std::vector<uint32_t> order) {
  std::string reason(brief);
  if (!index.FindBucket(problem)) {
    reason += fmt::format(" ({}); it has", Describe(RequirementsOf(problem)));
    for (const BucketIndex& bucket : index.buckets) {
      reason += fmt::format("{} {}", &bucket == index.buckets.data() ? "" : ",",
                            Describe(bucket.requirements));
    }
    return index.buckets.empty() ? reason + " none at all" : reason;
  }
  constexpr size_t kMaxShown = 4;
  if (order.empty()) {
    order.resize(kernels.size());
    std::iota(order.begin(), order.end(), 0);
  }
  std::vector<std::string_view> shown;
  for (const uint32_t number : order) {
    const KernelExplanation& kernel = kernels[number];
    if (kernel.obstacle.empty() || shown.size() == kMaxShown ||
        std::find(shown.begin(), shown.end(), kernel.obstacle) != shown.end()) {
      continue;
    }
    reason += fmt::format("{} {} {}", shown.empty() ? ":" : ";", kernel.kernel, kernel.obstacle);
    shown.push_back(kernel.obstacle);
  }
  return reason;
}

}  // namespace

std::string_view StateWord(schema::State state) {
  constexpr std::string_view kWords[] = {"untimed", "active", "inactive", "rejected"};
  return kWords[static_cast<size_t>(state)];
}

Explanation ExplainChoice(const DeviceIndex& index, const Problem& problem, const Query& query) {
  Explanation explanation;
  std::vector<std::string>& notes = explanation.notes;
  if (index.is_nearest) {
    notes.push_back(
        fmt::format("the models are those of the nearest device, '{}'", index.entry.name));
  }
  if (!index.staleness.empty()) notes.push_back("stale: " + index.staleness);

  Candidate first;
  const BucketIndex* bucket = index.FindBucket(problem);
  const Selection selection = Rank(index, bucket, problem, query, {&first, 1});
  std::vector<uint32_t> telling;
  if (bucket) {
    Assessor assessor(index, *bucket, problem, query);
    if (CountForced(query) > 0) {
      std::vector<RankKey> keys(bucket->lanes.size() + 2 * kBlockLanes);
      assessor.SettleParameters(keys.data());
    }
    explanation.kernels = ExplainKernels(*bucket, problem, query, &assessor, &telling);
    if (!query.model_only) NotePins(*bucket, problem, assessor, &explanation);
    NoteDroppedParameters(query, &assessor, &explanation);
    NoteExtrapolation(*bucket, problem, query, assessor, first.kernel, &explanation);
  } else {
    NoteDroppedParameters(query, nullptr, &explanation);
  }
  if (!query.kernel.empty()) {
    notes.push_back(OverrideNote("the forced kernel", query.kernel, explanation.kernels));
  }
  for (const Ban& ban : query.bans) {
    if (IsUnusableBan(index, bucket, problem, ban))
      notes.push_back(UnusableBanNote(bucket, problem, ban));
  }
  if (!selection.ok()) {
    explanation.reason =
        FullReason(index, problem, selection.reason, explanation.kernels, std::move(telling));
  }
  const auto order = [&](const KernelExplanation& kernel) {
    return std::tuple(!kernel.obstacle.empty(), kernel.kernel != first.kernel,
                      kernel.measured_ns > 0 ? kernel.measured_ns : kernel.modelled_ns);
  };
  std::stable_sort(explanation.kernels.begin(), explanation.kernels.end(),
                   [&](const auto& a, const auto& b) { return order(a) < order(b); });
  return explanation;
}

}  // namespace planreg::internal
