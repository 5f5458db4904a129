#include "importer/tuner/search/build.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "importer/tuner/search/build_driver.h"
#include "importer/writer/output_file.h"
#include "lib/base/error.h"

namespace planreg::importer {

BuildDriver::BuildDriver(const BuildOptions& options, std::optional<Journal> journal)
    : options_(options),
      device_(options.workers.device.info),
      workers_(options.workers, std::move(journal)) {
  workers_.set_heartbeat([this] { ShowProgress(); });
}

Result<BuildReport> BuildDriver::Run() {
  PLANREG_TRY(Cover());
  tuning_start_ = Clock::now();
  PLANREG_TRY(Tune());
  activity_ = "fitting models";
  ShowProgress();
  PLANREG_TRY(Publish());
  report_.samples_measured = workers_.samples_measured();
  report_.samples_reused = workers_.samples_reused();
  return report_;
}

// The file is read again, so that what others added to it meanwhile is kept.
Status BuildDriver::Publish() {
  PLANREG_ASSIGN(Writer writer, internal::OpenOutput(options_.output, device_,
                                                     options_.start_afresh, options_.on_wait));
  PLANREG_TRY(WriteTo(&writer));
  return writer.Publish(options_.output);
}

void BuildDriver::Warn(const std::string& text) const {
  if (options_.on_warning) options_.on_warning(text);
}

void BuildDriver::ShowProgress() const {
  if (!options_.on_progress) return;
  Progress progress{activity_, SampleCount(), fraction_};
  double left = options_.budget_seconds - Seconds(Clock::now() - options_.start).count();
  if (fraction_ > 0.1)
    left =
        std::min(left, Seconds(Clock::now() - tuning_start_).count() * (1 - fraction_) / fraction_);
  if (std::isfinite(left)) progress.seconds_left = std::max(left, 0.0);
  options_.on_progress(progress);
}

Status CheckBuildOptions(const BuildOptions& options) {
  if (options.problems.empty()) return internal::Invalid("there are no problems to build for");
  const Backend& backend = *options.workers.device.backend;
  std::set<std::string> names;
  for (const FamilyDefinition& family : options.families) {
    const FamilySpec& spec = family.spec;
    if (!names.insert(spec.name).second)
      return internal::Invalid("{}: there is already a family called {}", family.origin, spec.name);
    if (!family.is_built_in) PLANREG_TRY(CheckLaunchable(backend, spec));
  }
  for (const FamilyDefinition& family : options.families) {
    if (family.spec.dimensions.empty() ||
        names.contains(ReferenceFamilyName(family.spec.operation)))
      continue;
    return internal::Invalid("{}: operation {} needs a [reference] kernel", family.origin,
                             family.spec.operation);
  }
  for (const PartialDescriptor& kernel : options.kernels) {
    const auto family =
        std::find_if(options.families.begin(), options.families.end(),
                     [&](const auto& known) { return known.spec.name == kernel.family; });
    if (family == options.families.end())
      return internal::Invalid("there is no family called '{}'", kernel.family);
    PLANREG_TRY(CheckLaunchable(backend, family->spec));
    PLANREG_TRY(Narrow(*family, kernel).status());
  }
  return internal::CheckOutput(options.output, options.workers.device.info, options.start_afresh);
}

Result<BuildReport> BuildRegistry(const BuildOptions& options) {
  PLANREG_TRY(CheckBuildOptions(options));
  // Behind a link, the registry's folder is not the journal's.
  std::error_code ignored;
  const auto folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(options.output, ignored), ignored)
          .parent_path();
  if (access(folder.c_str(), W_OK) != 0) return internal::SystemError("write", options.output);
  // The journal's lock also keeps two builds from aiming at one file.
  PLANREG_ASSIGN(Journal journal,
                 Journal::Open(JournalPathOf(options.output), options.start_afresh));
  const auto build =
      options.workers.device.backend->open_library ? BuildWithLibrary : BuildWithFamilies;
  return build(options, std::move(journal));
}

}  // namespace planreg::importer
