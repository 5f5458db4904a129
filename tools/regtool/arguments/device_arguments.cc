#include "tools/regtool/arguments/device_arguments.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "importer/backends/backends.h"
#include "tools/regtool/arguments/quantities.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

std::string MinutesAndSeconds(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, 1e9));
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

void DeviceArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"--device", &device_, "NAME", "auto, gpu, cpu, or a number or name from `regtool devices`"},
       {"--cache", &cache_, "DIR", "For compiled kernels; the default is ~/.cache/planreg"}});
}

void DeviceArguments::AddWorkersTo(std::vector<Option>* options) {
  AddTo(options);
  options->insert(
      options->end(),
      {{"--budget", &budget_, "TIME", "End within this time, such as 30s or 5m"},
       {"--timeout", &timeout_, "TIME", "Give up on one check or timing after this long"},
       {"-j,--jobs", &jobs_, "N", "Worker processes; the default suits the machine", false, 1}});
}

void DeviceArguments::AddBackendTo(std::vector<Option>* options) {
  options->push_back({"--backend", &backend_, "NAME", "opencl or cuda; build also takes onednn"});
  options->push_back(
      {"--warm-weights", &has_warm_weights_, "", "On a GPU, time with the weights in the caches"});
}

void DeviceArguments::AddApiTo(std::vector<Option>* options) {
  options->push_back({"--api", &backend_, "NAME", "How the engine launches: opencl or cuda"});
}

Result<const importer::Backend*> DeviceArguments::FindBackend() const {
  return importer::FindBackend(backend_);
}

Result<importer::Device> DeviceArguments::Choose(std::span<const Registry> registries) const {
  PLANREG_ASSIGN(const importer::Backend* backend, FindBackend());
  PLANREG_ASSIGN(importer::Device chosen, importer::ChooseDevice(*backend, device_));
  const auto is_preferred = [&](const importer::Device& device) {
    return std::ranges::any_of(registries, [&](const Registry& registry) {
      return std::ranges::count(registry.devices(), device.info.name, &DeviceInfo::name) > 0;
    });
  };
  if (device_ == "auto" && !is_preferred(chosen)) {
    PLANREG_ASSIGN(const std::vector<importer::Device> devices, importer::ListDevices(*backend));
    const auto found = std::find_if(devices.begin(), devices.end(), is_preferred);
    if (found != devices.end()) chosen = *found;
  }
  PrintMessage("device: " + chosen.info.name);
  return chosen;
}

Result<importer::Device> DeviceArguments::ChooseForPlans(
    std::span<const Registry> registries) const {
  PLANREG_ASSIGN(const importer::Backend* backend, FindBackend());
  if (backend->open_queue) return Choose(registries);
  return internal::Invalid("{} runs no plans, so only build takes --backend {}", backend->title,
                           backend->name);
}

std::string DeviceArguments::cache_folder() const {
  if (!cache_.empty()) return cache_;
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return std::string(cache) + "/planreg";
  const char* home = std::getenv("HOME");
  return home ? std::string(home) + "/.cache/planreg" : "";
}

Result<importer::WorkerOptions> DeviceArguments::MakeWorkerOptions(
    const importer::Device& device) const {
  constexpr int64_t kMaxJobs = 256;
  PLANREG_ASSIGN(const double timeout, internal::At("--timeout", ParseSeconds(timeout_)));
  if (timeout == 0) return internal::Invalid("--timeout must be more than 0");
  if (jobs_ > kMaxJobs) return internal::Invalid("--jobs may be {} at most", kMaxJobs);
  return importer::WorkerOptions{device,         {"/proc/self/exe", "worker"},
                                 cache_folder(), static_cast<int>(jobs_.value_or(0)),
                                 timeout,        weights()};
}

Result<double> DeviceArguments::BudgetSeconds() const {
  if (budget_.empty()) return std::numeric_limits<double>::infinity();
  return internal::At("--budget", ParseSeconds(budget_));
}

void ProgressLine::Show(const importer::Progress& progress) {
  const importer::Clock::time_point now = importer::Clock::now();
  if (now < next_) return;
  winsize terminal{};
  const bool is_terminal = ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0;
  next_ = importer::After(now, is_terminal ? 0.2 : 5);
  const std::string left =
      progress.seconds_left ? ", " + MinutesAndSeconds(*progress.seconds_left) + " left" : "";
  const std::string line =
      fmt::format("[{:3.0f}% {}{}] {}, {}", 100 * progress.fraction,
                  MinutesAndSeconds(importer::Seconds(now - start_).count()), left,
                  progress.activity, CountOf(progress.samples, "sample"));
  if (!is_terminal) return PrintMessage(line);
  fmt::print(stderr, "\r{:.{}}\x1b[K", Printable(line), terminal.ws_col - 1);
  is_showing_ = true;
}

void ProgressLine::Clear() {
  if (std::exchange(is_showing_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace planreg::regtool
