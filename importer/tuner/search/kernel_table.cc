#include "importer/tuner/search/kernel_table.h"

#include <cstdio>

#include "importer/writer/family_compiler.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/store/format.h"

namespace planreg::importer {

const Outcome* SearchedKernel::rejection() const {
  for (const auto& [key, finding] : findings) {
    if (finding.outcome.failure.value_or(Failure::kCutShort) != Failure::kCutShort)
      return &finding.outcome;
  }
  return nullptr;
}

std::optional<double> SearchedKernel::TimeOn(const Problem& problem) const {
  const auto found = findings.find(internal::KeyOf(problem));
  if (found == findings.end() || !found->second.outcome.succeeded()) return std::nullopt;
  return found->second.outcome.time_ns;
}

KernelTable::KernelTable(DeviceInfo device, const Problem& like, std::string draft_prefix)
    : device_(std::move(device)), like_(like), draft_prefix_(std::move(draft_prefix)) {}

Result<SearchedKernel*> KernelTable::Add(const FamilyDefinition& family,
                                         const ParameterValues& values) {
  if (!revisions_.contains(&family)) {
    PLANREG_TRY(draft_.AddDevice(device_));
    PLANREG_ASSIGN(revisions_[&family], draft_.AddFamily(family.spec));
  }
  const Result<std::string> name =
      draft_.AddDescriptor(device_.name, like_, family.spec.name, values);
  if (name.status().code() == StatusCode::kNothingFits) return nullptr;
  if (!name.ok()) return internal::At(family.origin, name.status());
  others_.erase(*name);
  SearchedKernel*& kernel = by_name_[*name];
  if (!kernel)
    kernel = &kernels_.emplace_back(SearchedKernel{&family, values, *name, revisions_[&family]});
  return kernel;
}

bool KernelTable::is_full() const {
  return kernels_.size() + others_.size() >= internal::kMaxDescriptorsInBucket;
}

bool KernelTable::IsExactOnly(const FamilyDefinition& family, const ParameterValues& values) {
  if (!compiled_.contains(&family)) compiled_[&family] = *internal::CompileFamily(family.spec);
  const internal::Family& compiled = compiled_[&family];
  const std::vector<double> parameters(values.begin(), values.end());
  return internal::Holds(
      compiled.program.EvaluateOne(compiled.record.exact_only, {.parameters = parameters}));
}

Status KernelTable::Record(SearchedKernel* kernel, const Problem& problem, const Outcome& outcome,
                           bool is_exact) {
  if (outcome.is_unknown || (outcome.succeeded() && outcome.time_ns == 0) || kernel->is_rejected)
    return {};
  const internal::Hash128 key = internal::KeyOf(problem);
  kernel->is_rejected = outcome.failure && outcome.failure != Failure::kCutShort;
  if (outcome.succeeded()) best_ns_[key] = std::min(BestTimeOn(problem), outcome.time_ns);
  kernel->findings[key] = {&problem, outcome, is_exact};
  return WriteOutcome(device_.name, kernel->name, problem, outcome, is_exact, &draft_);
}

double KernelTable::BestTimeOn(const Problem& problem) const {
  const auto found = best_ns_.find(internal::KeyOf(problem));
  return found == best_ns_.end() ? std::numeric_limits<double>::infinity() : found->second;
}

Status KernelTable::Refresh(Pruning pruning) {
  PLANREG_TRY(draft_.AddDevice(device_));
  draft_.Fit({.pruning = pruning, .with_residual = false, .everything = pruning == Pruning::kOn});
  if (!draft_path_.empty()) std::remove(draft_path_.c_str());
  draft_path_ = draft_prefix_ + std::to_string(++draft_count_);
  PLANREG_TRY(draft_.Publish(draft_path_));
  PLANREG_ASSIGN(const Registry registry, Registry::Open(draft_path_));
  // A draft holds only what the backend can launch, and CUDA admits every family.
  PLANREG_ASSIGN(selector_, Selector::Create(registry, {.cache_bytes = 0, .api = Api::kCuda}));
  return {};
}

std::vector<Prediction> KernelTable::Rank(const Problem& problem, Scope scope,
                                          bool constant_weights) {
  std::vector<Candidate> candidates(kernels_.size() + 1);
  const Selection selection =
      selector_->Select(problem, candidates,
                        {.constant_weights = constant_weights, .model_only = true, .scope = scope});
  std::vector<Prediction> predictions;
  for (const Candidate& candidate : std::span(candidates).first(selection.count)) {
    SearchedKernel* kernel = by_name_.find(candidate.kernel)->second;
    if (!kernel->is_rejected) predictions.push_back({kernel, candidate.time_ns});
  }
  return predictions;
}

Status KernelTable::WriteTo(Writer* writer) const {
  for (const auto& [family, revision] : revisions_)
    PLANREG_TRY(writer->AddFamily(family->spec).status());
  for (const SearchedKernel& kernel : kernels_) {
    PLANREG_TRY(writer->AddDescriptor(device_.name, like_, kernel.family->spec.name, kernel.values)
                    .status());
    for (const auto& [key, finding] : kernel.findings)
      PLANREG_TRY(WriteOutcome(device_.name, kernel.name, *finding.problem, finding.outcome,
                               finding.is_exact, writer));
    for (const Extension& extension : kernel.extensions) {
      PLANREG_TRY(writer->AddExtension(device_.name, kernel.name, like_, extension));
    }
  }
  return {};
}

}  // namespace planreg::importer
