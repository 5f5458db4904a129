// A worker whose device is a formula. Usage: mock_worker LOG NOISE SEED FAVOURITE GAIN NAME ...
// Each timing is appended to LOG. The FAVOURITE kernel takes GAIN times its usual time.
#include <fmt/core.h>

#include <cstdio>
#include <fstream>

#include "importer/tuner/workers/job.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/random.h"

namespace planreg::importer {
namespace {

struct MockDevice {
  std::ofstream log;
  double noise;
  std::string seed;
  std::string favourite;
  double gain;
  int probes = 0;

  Outcome Serve(const Request& request) {
    if (request.kind == JobKind::kProbeSpeed) return {.time_ns = 1e6 * (1 + noise * probes++)};
    if (!IsTiming(request.kind)) return {.time_ns = request.kind == JobKind::kCalibrate ? 1.0 : 0};
    const std::string pair =
        fmt::format("{} {} {}", static_cast<int>(request.kind), request.kernel, request.problem);
    log << pair << std::endl;
    internal::Random random(internal::HashBytes(seed + pair).low);
    const double usual_ns = (5000 + Problem::Parse(request.problem)->OperationCount()) *
                            (request.kernel.ends_with("reference") ? 5 : 1);
    return {.time_ns = usual_ns * (request.kernel == favourite ? gain : 1) *
                       (1 + noise * random.Uniform()),
            .spread = noise};
  }
};

void SendOutcome(const Outcome& outcome) {
  internal::WriteAll(kWorkerChannel, EncodeOutcome(outcome) + "\n");
}

}  // namespace
}  // namespace planreg::importer

int main(int /*argc*/, char** argv) {
  using namespace planreg::importer;
  MockDevice device{std::ofstream(argv[1], std::ios::app), std::stod(argv[2]), argv[3], argv[4],
                    std::stod(argv[5])};
  SendOutcome({.message = argv[6]});
  FILE* channel = fdopen(kWorkerChannel, "r");
  for (char line[1 << 16]; std::fgets(line, sizeof line, channel);)
    SendOutcome(device.Serve(*DecodeRequest(line)));
}
