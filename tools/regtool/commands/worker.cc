#include <memory>

#include "importer/tuner/workers/job.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// What build and eval start their worker processes with.
Command WorkerCommand() {
  struct Arguments {
    std::string device;
    std::string cache;
  };
  const auto arguments = std::make_shared<Arguments>();
  return {.name = "worker",
          .options = {{"device", &arguments->device}, {"cache", &arguments->cache}},
          .run = [arguments]() -> Result<Exit> {
            return static_cast<Exit>(importer::ServeJobs(arguments->device, arguments->cache));
          }};
}

}  // namespace planreg::regtool
