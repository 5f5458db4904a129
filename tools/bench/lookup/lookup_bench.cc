#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "measure.h"

namespace planreg::bench {
namespace {

constexpr std::string_view kUsage = R"(Times planreg's lookups beside a prepared SQLite query.
Usage: planreg_lookup_bench [OPTIONS] [REGISTRY]

  REGISTRY   One device with f16 forward convolutions; by default, 125 kernels of an H200
  --json     Print one JSON object
  --threads  Also compare a thread on each processor with one thread
  --memory   Also watch memory over ten million distinct shapes
  --sizes    Also write and open registries of 5 MB and 50 MB
  --own      Also fit and query a custom operation, with 64 or 640 shapes and 50 or 500 kernels
)";

class ScratchFolder {
 public:
  ScratchFolder() {
    if (!mkdtemp(path_.data())) throw std::runtime_error("cannot create " + path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "planreg-bench-XXXXXX";
};

void Print(const Figures& figures, bool as_json) {
  for (size_t i = 0; i < figures.size(); ++i) {
    const auto& [name, value] = figures[i];
    const std::string number =
        fmt::format("{:.{}f}", value, value < 100 && value != std::floor(value) ? 3 : 0);
    if (as_json) {
      fmt::print("{}\"{}\": {}{}", i == 0 ? "{" : ", ", name, number,
                 i + 1 == figures.size() ? "}\n" : "");
    } else {
      fmt::print("{:34}{:>12}\n", name, number);
    }
  }
}

int Run(int argc, char** argv) {
  int as_json = 0;
  int threads = 0;
  int memory = 0;
  int sizes = 0;
  int own = 0;
  const option options[] = {{"json", no_argument, &as_json, 1},
                            {"threads", no_argument, &threads, 1},
                            {"memory", no_argument, &memory, 1},
                            {"sizes", no_argument, &sizes, 1},
                            {"own", no_argument, &own, 1},
                            {"help", no_argument, nullptr, 'h'},
                            {}};
  int code = 0;
  while (code == 0) code = getopt_long(argc, argv, "h", options, nullptr);
  if (code != -1 || argc - optind > 1) {
    fmt::print(code == 'h' ? stdout : stderr, "{}", kUsage);
    return code == 'h' ? 0 : 2;
  }
  const std::string path = optind < argc ? argv[optind] : PLANREG_FIXTURE;

  const ScratchFolder folder;
  const Registry registry = Take(Registry::Open(path));
  Figures figures = MeasureBesideSqlite(registry, folder.path());
  const auto add = [&](const Figures& more) {
    figures.insert(figures.end(), more.begin(), more.end());
  };
  add(MeasureOpening(path, ""));
  const int processors = static_cast<int>(std::thread::hardware_concurrency());
  if (threads)
    add(MeasureThreads(Take(Selector::Create(registry)), std::clamp(processors, 2, 256)));
  if (memory) add(MeasureMemory(registry));
  if (sizes) add(MeasureOpeningBySize(folder.path()));
  if (own) add(MeasureOwnKernels());
  Print(figures, as_json);
  return 0;
}

}  // namespace
}  // namespace planreg::bench

int main(int argc, char** argv) {
  try {
    return planreg::bench::Run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "planreg_lookup_bench: {}\n", error.what());
    return 2;
  }
}
