#include <memory>

#include "importer/backends/onednn/backend.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// What `build --backend onednn` starts its worker process with.
Command OneDnnWorkerCommand() {
  struct Arguments {
    std::optional<int64_t> device = 0;
    std::string unused_cache;
  };
  const auto arguments = std::make_shared<Arguments>();
  return {.name = "onednn-worker",
          .options = {{"device", &arguments->device}, {"cache", &arguments->unused_cache}},
          .run = [arguments]() -> Result<Exit> {
            return static_cast<Exit>(importer::ServeOneDnnJobs(*arguments->device));
          }};
}

}  // namespace planreg::regtool
