#pragma once

#include <deque>
#include <string>
#include <vector>

#include "planreg/selector.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

// The registries to ask and the limits to ask with, for the commands that pick kernels.
class SelectionArguments {
 public:
  // Appends the registry as a positional argument.
  void AddTo(std::vector<Option>* options);

  // Call it first. The top layer comes first, and the positional argument last.
  Status Open();
  const std::vector<Registry>& layers() const { return layers_; }
  std::vector<std::string> Paths() const;
  std::vector<std::string> DeviceNames() const;

  void LaunchThrough(Api api, Compilers compilers) {
    api_ = api;
    compilers_ = compilers;
  }
  // Warns if the answers will be stale, or another device's.
  Result<Selector> CreateSelector(const DeviceInfo& device) const;
  // Its views point into this object.
  const Query& query() const { return query_; }

 private:
  Status ReadOverrides();

  std::string path_;
  std::vector<std::string> overlays_;
  bool nearest_ = false;
  bool replayed_ = false;
  bool model_only_ = false;
  LimitArguments limits_;
  std::string kernel_;
  std::vector<std::string> ban_texts_;
  std::vector<std::string> parameter_texts_;

  Api api_ = Api::kOpenCl;
  Compilers compilers_;
  std::vector<Registry> layers_;
  Query query_;
  std::vector<Ban> bans_;
  std::deque<std::vector<Range>> ban_ranges_;
  std::vector<TypedParameter> parameters_;
};

// Adds `ignored`, `nearest_device` and `staleness` to an answer, where they apply.
void AddCaveats(const Selector& selector, const Ignored& ignored, Json* object);

}  // namespace planreg::regtool
