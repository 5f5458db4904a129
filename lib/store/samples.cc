#include <algorithm>
#include <cmath>
#include <set>

#include "lib/store/snapshot.h"

namespace planreg::internal {

Result<std::vector<Problem>> ReadSampledProblems(const StoredBucket& bucket) {
  const auto malformed = [&](std::string_view part) {
    return Error(StatusCode::kDamaged, "{}: its {} are malformed", Describe(bucket.requirements()),
                 part);
  };
  const auto belongs = [&](const Result<Problem>& problem) {
    return problem.ok() && RequirementsOf(*problem) == bucket.requirements();
  };
  const schema::Samples& stored = *bucket.samples;
  std::vector<Problem> problems;
  for (std::string_view rest = View(stored.problems()); !rest.empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size() - 1);
    const Result<Problem> problem = Problem::Parse(rest.substr(0, end));
    if (!belongs(problem)) return malformed("sampled problems");
    problems.push_back(*problem);
    rest.remove_prefix(end + 1);
  }
  if (problems.size() != Span(stored.is_exact()).size()) return malformed("sampled problems");

  std::set<std::string_view> names;
  for (const schema::Group* group : Items(bucket.record->groups())) {
    for (const schema::Descriptor* descriptor : Items(group->descriptors())) {
      names.insert(View(descriptor->name()));
      for (const flatbuffers::String* text : Items(descriptor->timed_like())) {
        if (!belongs(Problem::Parse(View(text)))) return malformed("sampled problems");
      }
    }
  }
  for (const flatbuffers::String* kernel : Items(stored.kernels())) {
    if (!names.contains(View(kernel))) return malformed("sampled kernels");
  }
  const size_t kernel_count = Items(stored.kernels()).size();
  for (const schema::Sample& sample : Span(stored.samples())) {
    if (sample.problem() >= problems.size() || sample.kernel() >= kernel_count ||
        !(sample.time_ns() > 0 && std::isfinite(sample.time_ns()) &&
          std::isfinite(sample.spread()))) {
      return malformed("samples");
    }
  }
  const auto programs = Span(stored.programs());
  if (!programs.empty() && (programs.size() != Span(stored.samples()).size() ||
                            *std::max_element(programs.begin(), programs.end()) > INT64_MAX)) {
    return malformed("numbers of programs");
  }
  for (const schema::Failure* failure : Items(stored.failures())) {
    if (failure->problem() >= problems.size() || failure->kernel() >= kernel_count ||
        failure->kind() > schema::FailureKind::MAX) {
      return malformed("failures");
    }
  }
  return problems;
}

}  // namespace planreg::internal
