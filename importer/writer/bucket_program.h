#pragma once

#include <string>

#include "importer/writer/contents.h"
#include "lib/expr/graph.h"

namespace planreg::internal {

// Compiles what is particular to single descriptors and pins into a bucket's own program.
class BucketProgram {
 public:
  explicit BucketProgram(std::string signature);

  // Sets the descriptor's reqs, fits, workspace_bytes and layouts. `timed_on` holds a problem for
  // each set of traits that an external kernel is limited to, by its ServedTraits.
  Status Add(const Family& family, const ByName<const Problem*>& timed_on,
             schema::DescriptorT* descriptor);
  Result<std::unique_ptr<schema::ExpressionT>> AddCondition(const std::string& text);

  size_t size() const { return graph_.size(); }
  std::unique_ptr<schema::ProgramT> Finish() const { return graph_.Finish(); }

 private:
  Status AddTraits(const ByName<const Problem*>& timed_on, Value* fits,
                   schema::DescriptorT* descriptor);

  std::string signature_;
  Graph graph_;
  ByName<Value> compiled_traits_;
};

}  // namespace planreg::internal
