#include <array>
#include <memory>

#include "importer/backends/backends.h"
#include "importer/tuner/workers/worker_pool.h"
#include "lib/base/error.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// What build and eval start their worker processes with.
Command WorkerCommand() {
  const auto words = std::make_shared<std::array<std::string, 3>>();
  auto& [backend, device, cache] = *words;
  return {.name = "worker",
          .options = {{"backend", &backend}, {"device", &device}, {"cache", &cache}},
          .run = [words]() -> Result<Exit> {
            PLANREG_ASSIGN(const importer::Backend* found, importer::FindBackend((*words)[0]));
            return static_cast<Exit>(importer::ServeJobs(*found, (*words)[1], (*words)[2]));
          }};
}

}  // namespace planreg::regtool
