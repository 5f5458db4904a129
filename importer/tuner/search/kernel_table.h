#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "importer/tuner/manifests/space.h"
#include "importer/tuner/workers/job.h"
#include "lib/base/hash.h"
#include "lib/store/family.h"
#include "planreg/selector.h"
#include "planreg/writer.h"

namespace planreg::importer {

// A descriptor, and what a build has learned about it.
struct SearchedKernel {
  struct Finding {
    const Problem* problem;
    Outcome outcome;
    bool is_exact;
  };

  const FamilyDefinition* family = nullptr;
  ParameterValues values;
  std::string name;
  std::string revision;
  bool is_rejected = false;
  std::map<internal::Hash128, Finding> findings;  // By problem.
  std::vector<Extension> extensions;

  bool is_fallback() const { return family->spec.is_fallback; }
  // Such a kernel also serves callers that are never offered the others.
  bool is_in_opencl() const { return family->spec.api == Api::kOpenCl; }
  // Whether it has passed its checks, and not been rejected since.
  bool works() const { return !is_rejected && (!findings.empty() || !extensions.empty()); }
  const Outcome* rejection() const;  // Null if there was none.
  std::optional<double> TimeOn(const Problem& problem) const;
};

struct Prediction {
  SearchedKernel* kernel;
  double time_ns;  // Infinite with no model.
};

// The descriptors of one bucket. It keeps a draft registry of them on disk, which the search and
// its workers query as an engine would.
class KernelTable {
 public:
  // Drafts are named `draft_prefix` and a number.
  KernelTable(DeviceInfo device, const Problem& like, std::string draft_prefix);

  // Null if the values break a constraint. Adding a descriptor again returns the same one.
  Result<SearchedKernel*> Add(const FamilyDefinition& family, const ParameterValues& values);
  // Notes the kernels that the output has in this bucket already, which share its room.
  void ShareWith(std::set<std::string> names) { others_ = std::move(names); }
  bool is_full() const;
  bool IsExactOnly(const FamilyDefinition& family, const ParameterValues& values);
  std::deque<SearchedKernel>& kernels() { return kernels_; }
  const std::deque<SearchedKernel>& kernels() const { return kernels_; }

  // The problem must outlive the table. A check that passed leaves no trace.
  Status Record(SearchedKernel* kernel, const Problem& problem, const Outcome& outcome,
                bool is_exact);
  // Infinite if it was never timed.
  double BestTimeOn(const Problem& problem) const;

  // Lets plans in this draft use another table's reorders.
  Status Include(const KernelTable& reorders) { return draft_.Merge(reorders.draft_); }
  // Fits quick models to what is known, and publishes a new draft.
  Status Refresh(Pruning pruning = Pruning::kOff);
  const std::string& draft_path() const { return draft_path_; }
  const Selector& selector() const { return *selector_; }

  // The kernels of the last draft that fit, best first by the models.
  std::vector<Prediction> Rank(const Problem& problem, Scope scope = Scope::kEnumerated,
                               bool constant_weights = false);

  Status WriteTo(Writer* writer) const;

 private:
  DeviceInfo device_;
  Problem like_;
  std::string draft_prefix_;
  std::string draft_path_;
  int draft_count_ = 0;
  Writer draft_;
  std::optional<Selector> selector_;
  std::deque<SearchedKernel> kernels_;
  std::map<std::string, SearchedKernel*, std::less<>> by_name_;
  std::set<std::string> others_;
  std::map<const FamilyDefinition*, std::string> revisions_;
  std::map<const FamilyDefinition*, internal::Family> compiled_;
  std::map<internal::Hash128, double> best_ns_;
};

}  // namespace planreg::importer
