// How a launcher comes by its programs, whatever the API.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "lib/base/hash.h"
#include "planreg/plan.h"

namespace planreg::internal {

struct LoadedProgram {
  std::shared_ptr<void> handle;  // The API's own, which it releases.
  std::string binary;            // What would load again. Empty if the driver gives none.
};

struct ProgramLoader {
  std::function<Result<std::shared_ptr<void>>(const PlanStep&, std::string_view binary)> load;
  std::function<Result<LoadedProgram>(const PlanStep&)> compile;
};

// Gives each distinct program once: from the step's packed binary, or else from the folder, or else
// from the compiler. Any thread may use it, and only those that want the same program wait for
// each other.
class ProgramStore {
 public:
  // `identity` names the device and the driver, whose binaries the folder keeps apart from others.
  ProgramStore(ProgramLoader loader, std::string identity, std::string folder)
      : loader_(std::move(loader)), identity_(std::move(identity)), folder_(std::move(folder)) {}

  // The result lives as long as the store.
  Result<const LoadedProgram*> Get(const PlanStep& step);

 private:
  struct Entry {
    std::mutex mutex;
    LoadedProgram program;
  };

  Result<LoadedProgram> Obtain(const PlanStep& step, const Hash128& key) const;

  ProgramLoader loader_;
  std::string identity_;
  std::string folder_;
  std::mutex entries_mutex_;
  std::map<Hash128, Entry> entries_;
};

}  // namespace planreg::internal
