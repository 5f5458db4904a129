#include "importer/tuner/pack/pack.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "importer/tuner/pack/general_kernels.h"
#include "importer/writer/contents.h"
#include "importer/writer/document.h"
#include "importer/writer/output_file.h"
#include "importer/writer/rewrite_lock.h"
#include "lib/base/parallel.h"
#include "lib/plan/resolve.h"
#include "lib/problem/operation.h"

namespace planreg::importer {
namespace {

using internal::BucketId;

// The programs of some plans, each with a step that runs it.
class ProgramList {
 public:
  // Adds those of the first pick. With a forced kernel, only if that fits.
  Result<std::string_view> Add(const Selector& selector, const Problem& problem,
                               const Query& query) {
    Candidate pick;
    const Selection selection = selector.Select(problem, {&pick, 1}, query);
    if (!selection.ok() || selection.ignored.kernel) return std::string_view();
    Plan plan;
    PLANREG_TRY(selector.Resolve(problem, pick, &plan));
    const size_t known = steps_.size();
    const std::vector<uint64_t>& ids = PlanAccess::Of(plan).program_ids;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!plan.steps()[i].kernel.empty()) steps_.try_emplace(ids[i], &plan.steps()[i]);
    }
    if (steps_.size() > known) plans_.push_back(std::move(plan));
    return pick.kernel;
  }

  Status AddAll(const Selector& selector, std::span<const Problem> problems, const Query& query) {
    for (const Problem& problem : problems) PLANREG_TRY(Add(selector, problem, query).status());
    return {};
  }

  // Steps of different families or entry points can share a binary.
  Status Compile(DeviceQueue* queue, schema::PackingT* pack) const {
    const std::vector<std::pair<uint64_t, const PlanStep*>> steps(steps_.begin(), steps_.end());
    std::vector<Result<std::string>> binaries(steps.size(), std::string());
    internal::ForEachInParallel(
        steps.size(), [&](size_t i) { binaries[i] = queue->CompileToBinary(*steps[i].second); });
    std::map<std::string_view, schema::BinaryT*> by_bytes;
    for (size_t i = 0; i < steps.size(); ++i) {
      PLANREG_TRY(internal::At(steps[i].second->kernel, binaries[i].status()));
      schema::BinaryT*& binary = by_bytes[*binaries[i]];
      if (!binary) binary = pack->binaries.emplace_back(std::make_unique<schema::BinaryT>()).get();
      binary->bytes.assign(binaries[i]->begin(), binaries[i]->end());
      binary->programs.push_back(fmt::format("{:016x}", steps[i].first));
    }
    return {};
  }

 private:
  std::deque<Plan> plans_;  // The steps lie in these.
  std::map<uint64_t, const PlanStep*> steps_;
};

// Fallbacks and imported kernels stay too, and so do the buckets that have one of them left.
template <typename Keeps>
void KeepKernels(internal::Contents* contents, const Keeps& keeps) {
  for (auto& [id, bucket] : contents->buckets) {
    std::set<std::string> used_families;
    std::erase_if(bucket.kernels, [&, &id = id, &bucket = bucket](const auto& entry) {
      const schema::FamilyT& family = bucket.FamilyOf(entry.second).record;
      const bool stays = family.is_fallback || family.is_external || keeps(id, bucket, entry);
      if (stays) used_families.insert(family.id);
      return !stays;
    });
    std::erase_if(bucket.groups,
                  [&](const auto& group) { return !used_families.contains(group.first); });
  }
}

class Packer {
 public:
  explicit Packer(const PackRequest& request) : request_(request) {}

  Result<PackReport> Run(DeviceQueue* queue) {
    PLANREG_ASSIGN(const Registry whole, Registry::Open(request_.registry));
    PLANREG_ASSIGN(contents_,
                   internal::At(request_.registry, internal::Decode(RegistryAccess::Of(whole))));
    PLANREG_ASSIGN(const Selector* original, AddSelector(whole));
    device_ = original->device().name;
    PLANREG_TRY(ChooseKernels(*original));
    DropTheRest();
    PLANREG_ASSIGN(schema::DocumentT document, internal::Encode(contents_));
    PackReport report;
    for (const auto& [id, bucket] : contents_.buckets) report.kernels += bucket.kernels.size();

    // With fewer rivals, the models may rank the kernels that are left in another order.
    PLANREG_ASSIGN(const Selector* trimmed, AddSelector(document));
    PLANREG_TRY(programs_.AddAll(*trimmed, request_.problems, request_.query));
    PLANREG_TRY(AddFallbacks());

    for (auto& samples : document.samples) {
      auto emptied = std::make_unique<schema::SamplesT>();
      emptied->name = std::move(samples->name);
      samples = std::move(emptied);
    }
    const DeviceInfo& device = queue->device().info;
    document.format_version = 2;
    document.pack = std::make_unique<schema::PackingT>();
    document.pack->api = static_cast<schema::Api>(request_.selector.api);
    document.pack->device = device.name;
    document.pack->driver = device.driver;
    document.pack->compute_capability = device.compute_capability;
    PLANREG_TRY(programs_.Compile(queue, document.pack.get()));
    report.binaries = document.pack->binaries.size();
    PLANREG_ASSIGN(const auto lock, internal::RewriteLock::Take(request_.output, request_.on_wait));
    PLANREG_TRY(internal::PublishDocument(document, request_.output));
    return report;
  }

 private:
  Result<const Selector*> AddSelector(const Registry& registry) {
    PLANREG_ASSIGN(Selector selector,
                   internal::At(request_.registry, Selector::Create(registry, request_.selector)));
    return &selectors_.emplace_back(std::move(selector));
  }

  Result<const Selector*> AddSelector(const schema::DocumentT& document) {
    PLANREG_ASSIGN(const auto checked, internal::SealAndCheck(document));
    return AddSelector(checked.registry);
  }

  Status ChooseKernels(const Selector& selector) {
    std::set<std::string> known_traits;
    for (const Problem& problem : request_.problems) {
      PLANREG_ASSIGN(const std::string_view pick, programs_.Add(selector, problem, request_.query));
      if (pick.empty()) {
        return internal::Error(StatusCode::kNothingFits, "nothing fits '{}': {}",
                               problem.ToString(),
                               selector.Explain(problem, request_.query).reason);
      }
      const internal::Requirements requirements = internal::RequirementsOf(problem);
      const BucketId id = internal::BucketIdOf(device_, requirements);
      kept_[id].emplace(pick);
      if (!known_traits.insert(std::string(requirements.signature) + WhatDrawsKeep(problem)).second)
        continue;
      likes_.push_back(&problem);
      PLANREG_TRY(AddKernelsForOtherShapes(selector, problem, id));
    }
    return {};
  }

  Status AddKernelsForOtherShapes(const Selector& selector, const Problem& like,
                                  const BucketId& id) {
    const auto add = [&](const std::string& kernel, std::span<const Problem> problems) {
      kept_[id].insert(kernel);
      Query forced = request_.query;
      forced.kernel = kernel;
      return programs_.AddAll(selector, problems, forced);
    };
    const std::vector<Problem> shapes = DrawOtherShapes(like, false);
    for (const std::string& kernel : ChooseGeneralKernels(selector, request_.query, shapes))
      PLANREG_TRY(add(kernel, shapes));
    const internal::DraftBucket& bucket = contents_.buckets.at(id);
    for (const auto& [ranges, pin] : bucket.range_pins) PLANREG_TRY(add(pin.kernel, shapes));
    for (const auto& [key, pin] : bucket.exact_pins) {
      PLANREG_ASSIGN(const Problem pinned, Problem::Parse(pin.problem));
      PLANREG_TRY(add(pin.kernel, {&pinned, 1}));
    }
    return {};
  }

  void DropTheRest() {
    const auto is_for_reorders = [](const internal::DraftBucket& bucket) {
      return internal::OperationNamed(bucket.name.signature).is_reorder;
    };
    std::erase_if(contents_.devices, [&](const auto& device) { return device.first != device_; });
    std::erase_if(contents_.buckets, [&](const auto& entry) {
      return entry.second.name.device != device_ ||
             !(kept_.contains(entry.first) || is_for_reorders(entry.second));
    });
    KeepKernels(&contents_, [&](const BucketId& id, const internal::DraftBucket& bucket,
                                const auto& kernel) {
      if (kept_[id].contains(kernel.first)) return true;
      return is_for_reorders(bucket) && kernel.second.descriptor.state == schema::State::Active;
    });
  }

  // A registry of fallbacks alone gives the plans that are left when nothing else fits.
  Status AddFallbacks() {
    KeepKernels(&contents_, [](const auto&...) { return false; });
    PLANREG_ASSIGN(const schema::DocumentT document, internal::Encode(contents_));
    PLANREG_ASSIGN(const Selector* plain, AddSelector(document));
    for (const Problem* like : likes_) {
      for (const bool is_ragged : {false, true}) {
        PLANREG_TRY(programs_.AddAll(*plain, DrawOtherShapes(*like, is_ragged), request_.query));
      }
    }
    return {};
  }

  const PackRequest& request_;
  internal::Contents contents_;
  std::string device_;
  std::deque<Selector> selectors_;  // Plans view their registries.
  std::map<BucketId, std::set<std::string>> kept_;
  std::vector<const Problem*> likes_;  // One for each set of traits.
  ProgramList programs_;
};

}  // namespace

Result<PackReport> PackRegistry(const PackRequest& request, DeviceQueue* queue) {
  PLANREG_TRY(internal::CheckReplaceable(request.output));
  return Packer(request).Run(queue);
}

}  // namespace planreg::importer
