#pragma once

#include <span>
#include <string>
#include <vector>

#include "planreg/problem.h"
#include "planreg/query.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// The limits that an engine picks under, for every command that picks as it would.
class LimitArguments {
 public:
  void AddTo(std::vector<Option>* options);
  bool is_given() const {
    return deterministic_ || no_extrapolation_ || constant_weights_ || !max_workspace_.empty();
  }
  Result<Query> Read() const;

 private:
  bool deterministic_ = false;
  bool constant_weights_ = false;
  bool no_extrapolation_ = false;
  std::string max_workspace_;
};

// Ranges test the normalised problem. This warns where its sizes as given would say otherwise.
void WarnOfNormalisedSizes(const Problem& problem, std::span<const Range> ranges);

}  // namespace planreg::regtool
