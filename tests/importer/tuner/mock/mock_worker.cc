// Usage: mock_worker NOISE SEED FAVOURITE GAIN DEVICE_NAME SPOILER LOG BACKEND DEVICE CACHE
#include "importer/tuner/workers/worker_pool.h"
#include "tests/importer/tuner/mock/mock_backend.h"

int main(int /*argc*/, char** argv) {
  using namespace planreg::importer;
  const MockSettings settings{std::stod(argv[1]),
                              std::stoi(argv[2]),
                              argv[3],
                              std::stod(argv[4]),
                              argv[5],
                              argv[6],
                              argv[7]};
  return ServeJobs(MockBackend(settings), argv[9], argv[10]);
}
