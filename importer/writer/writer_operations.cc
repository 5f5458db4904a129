// The writer's calls that take all of one operation, whatever its keys, labels and types.
#include "importer/writer/contents.h"
#include "importer/writer/external_kernel.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/format.h"
#include "lib/store/parameters.h"
#include "planreg/writer.h"

namespace planreg {
namespace {

bool IsBucketOf(const internal::DraftBucket& bucket, std::string_view device,
                std::string_view operation) {
  return bucket.name.device == device &&
         internal::ServesOperation(bucket.name.signature, operation);
}

std::pair<std::string, std::string> NoteKey(std::string_view device, std::string_view operation) {
  return {std::string(device), internal::LowerCase(operation)};
}

StoredKernel ReadStoredKernel(const internal::DraftBucket& bucket,
                              const internal::DraftKernel& kernel) {
  StoredKernel stored{.name = kernel.descriptor.name};
  for (const auto& [name, value] :
       internal::ParametersOf(bucket.FamilyOf(kernel), kernel.descriptor)) {
    stored.parameters.emplace_back(name, internal::ToOwned(value));
  }
  for (const auto& [key, sample] : kernel.samples) {
    const internal::DraftProblem& timed = bucket.problems.at(key);
    stored.results.push_back(
        {timed.problem, {sample.time_ns, sample.spread, timed.is_exact, sample.programs}});
  }
  for (const auto& [key, cause] : kernel.failures) {
    stored.results.push_back({.problem = bucket.problems.at(key).problem,
                              .failure = cause.second,
                              .rejects = internal::Rejects(cause.first)});
  }
  return stored;
}

}  // namespace

std::vector<StoredKernel> Writer::Results(std::string_view device,
                                          std::string_view operation) const {
  std::vector<StoredKernel> kernels;
  for (const auto& [id, bucket] : contents_->buckets) {
    if (!IsBucketOf(bucket, device, operation)) continue;
    for (const auto& [name, kernel] : bucket.kernels)
      kernels.push_back(ReadStoredKernel(bucket, kernel));
  }
  return kernels;
}

std::vector<FitSummary> Writer::Summarize() const {
  std::vector<FitSummary> summaries;
  for (const auto& [id, bucket] : contents_->buckets) {
    if (bucket.kernels.empty()) continue;
    const std::string& signature = bucket.name.signature;
    FitSummary& summary = summaries.emplace_back(
        FitSummary{.device = bucket.name.device,
                   .operation = signature.substr(0, signature.find('(')),
                   .bucket = internal::Describe(internal::RequirementsOf(bucket.name)),
                   .kernels = bucket.kernels.size(),
                   .pick_share = bucket.pick_share,
                   .worst_pick_share = bucket.worst_pick_share});
    std::map<internal::Hash128, size_t> timings;
    for (const auto& [name, kernel] : bucket.kernels) {
      if (kernel.descriptor.state == schema::State::Active) summary.active.push_back(name);
      for (const auto& [key, sample] : kernel.samples)
        summary.scored_problems += ++timings[key] == 2 ? 1 : 0;
    }
    summary.problems = timings.size();
  }
  return summaries;
}

void Writer::RemoveOperation(std::string_view device, std::string_view operation) {
  std::erase_if(contents_->buckets,
                [&](const auto& entry) { return IsBucketOf(entry.second, device, operation); });
  contents_->notes.erase(NoteKey(device, operation));
}

Status Writer::SetNote(std::string_view device, std::string_view operation, std::string_view text) {
  constexpr size_t kMaxNoteBytes = size_t{1} << 20;
  PLANREG_TRY(contents_->CheckHasDevice(device));
  if (operation.empty()) return internal::Invalid("a note needs an operation");
  if (text.size() > kMaxNoteBytes) {
    return internal::Error(StatusCode::kLimitExceeded, "the note on {} is longer than {} bytes",
                           operation, kMaxNoteBytes);
  }
  if (text.find('\0') != std::string_view::npos)
    return internal::Invalid("the note on {} holds a zero byte", operation);
  contents_->notes.erase(NoteKey(device, operation));
  if (!text.empty()) contents_->notes.emplace(NoteKey(device, operation), text);
  return {};
}

std::string Writer::Note(std::string_view device, std::string_view operation) const {
  const auto found = contents_->notes.find(NoteKey(device, operation));
  return found == contents_->notes.end() ? "" : found->second;
}

}  // namespace planreg
