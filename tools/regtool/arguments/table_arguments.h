#pragma once

#include <string>
#include <vector>

#include "importer/inspect/registry_view.h"
#include "importer/readers/timings/timing_table.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// The options that say how a timing table is laid out.
class TableArguments {
 public:
  void AddTo(std::vector<Option>* options);

  bool is_given() const { return !operation_.empty() || !keys_.empty(); }

  // Prints what was skipped, and how doubtful numbers were read. A kernel that is named after its
  // parameters takes the name that `stored`, which may be null, has for it in another case.
  Result<importer::TimingTable> Read(const std::string& path,
                                     const importer::RegistryView* stored) const;

 private:
  std::string operation_;
  std::string keys_;
};

}  // namespace planreg::regtool
