#include <filesystem>
#include <memory>
#include <set>

#include "lib/base/error.h"
#include "tools/regtool/arguments/api_argument.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/arguments/table_arguments.h"
#include "tools/regtool/output/output.h"
#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

constexpr size_t kMaxDevicesOnAPage = 8;
constexpr size_t kMaxDotsInAChart = 1500;  // Several devices share them.

struct PageOptions {
  std::string registry;
  std::string output;
  ProblemArguments problems;
  LimitArguments limits;
  ApiArgument api;
  std::string device;
  std::string timings;
  TableArguments layout;
};

// A page gets passed around, so it does not tell of the author's folders.
std::string FileNameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string FactsOfDevice(const DeviceInfo& device) {
  std::string facts = device.is_gpu ? "GPU" : "CPU";
  if (device.compute_units > 0) facts += " · " + Counted(device.compute_units, "compute unit");
  if (!device.vendor.empty()) facts += " · " + device.vendor;
  if (!device.driver.empty()) facts += " · driver " + device.driver;
  return facts;
}

Html DeviceBody(const DeviceReport& report, bool has_workload) {
  const importer::Overview& overview = report.overview;
  Html body = has_workload ? WorkloadSections(report) : Html();
  if (overview.buckets.empty() && overview.unused.empty())
    return body += Markup("<section><p class='empty'>This device has no kernels.</p></section>\n");
  if (overview.buckets.empty()) return body += BucketsSection(report);
  if (has_workload) {
    body += Markup("<h3 class='part'>The kernels and models behind these picks{}</h3>\n",
                   overview.unused.empty()
                       ? Html()
                       : Markup(" <small>Without the {} that the workload does not use</small>",
                                Counted(overview.unused.size(), "bucket")));
  }
  return body += Markup("{}<div class='pair'>{}{}</div>\n{}{}{}{}", SummaryTiles(report),
                        PredictionsSection(report), RooflineSection(report), WinnersSection(report),
                        has_workload ? Html() : TimedProblemsSection(report),
                        WorstPicksSection(report), BucketsSection(report));
}

Result<Html> DevicesOnPage(const PageOptions& options, const importer::OverviewInputs& inputs,
                           std::span<const importer::Skipped> skipped,
                           std::span<const DeviceInfo> devices) {
  if (devices.empty())
    return Markup("<section><p class='empty'>The registry is empty.</p></section>\n");
  const size_t shown = std::min(devices.size(), kMaxDevicesOnAPage);
  const std::string timings = FileNameOf(options.timings);
  Html links, articles;
  for (size_t i = 0; i < shown; ++i) {
    const DeviceInfo& device = devices[i];
    PLANREG_ASSIGN(const importer::Overview overview, importer::MakeOverview(inputs, device));
    if (!overview.unanswered.empty()) {
      PrintWarning(fmt::format("{} has no answer for {} of the workload", device.name,
                               CountOf(overview.unanswered.size(), "problem")));
    }
    links += Markup("<a href='#device{}'>{}</a>", i, device.name);
    articles += Markup("<article id='device{}'><h2>{} <small>{}</small></h2>\n{}</article>\n", i,
                       device.name, FactsOfDevice(device),
                       DeviceBody({overview, skipped, timings, kMaxDotsInAChart / shown},
                                  options.problems.is_given()));
  }
  if (shown < devices.size()) {
    const std::string note = fmt::format("left out {}; --device shows any one",
                                         CountOf(devices.size() - shown, "more device"));
    PrintWarning(note);
    links += Markup("<span class='warning'>{}</span>", note);
  }
  return shown > 1 ? Markup("<nav>{}</nav>\n{}", links, articles) : articles;
}

Html WholePage(const PageOptions& options, Api api, const Html& devices) {
  std::string workloads;
  for (const std::string& path : options.problems.paths())
    workloads += (workloads.empty() ? "Workload: " : ", ") + FileNameOf(path);
  if (api == Api::kCuda) workloads += workloads.empty() ? "Through CUDA" : " · through CUDA";
  return Markup(
      "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
      "<meta http-equiv='Content-Security-Policy' "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
      "<title>{0}: planreg report</title>\n<style>{1}</style></head>\n"
      "<body><header><h1>{0}</h1><p>{2}</p></header>\n<main>{3}</main>\n"
      "<footer>Written by regtool " PLANREG_VERSION
      ". The charts' axes are logarithmic. Point at a dot to see its problem and kernel.</footer>"
      "</body></html>\n",
      FileNameOf(options.registry), ReportStyle(), workloads, devices);
}

// With the files that batch files included.
std::vector<std::string> InputsOfPage(const PageOptions& options,
                                      std::span<const importer::WorkloadEntry> workload) {
  const std::vector<std::string> given = options.problems.InputFiles();
  std::set<std::string> paths(given.begin(), given.end());
  paths.insert({options.registry, options.timings});
  for (const importer::WorkloadEntry& entry : workload)
    paths.insert(entry.place.substr(0, entry.place.rfind(':')));
  return {paths.begin(), paths.end()};
}

Result<Exit> WriteReportPage(PageOptions* options) {
  PLANREG_ASSIGN(const auto view, importer::RegistryView::Open(options->registry));
  std::vector<DeviceInfo> devices = view.devices;
  // A table's times are one device's.
  if (!options->device.empty() || !options->timings.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(devices, options->device));
    devices = {device};
  }
  PLANREG_ASSIGN(const Query limits, options->limits.Read());
  PLANREG_ASSIGN(const Api api, options->api.Read({&view.registry, 1}));
  importer::Workload workload;
  if (options->problems.is_given()) {
    options->problems.AllowOperationsOf(view.registry);
    PLANREG_ASSIGN(workload, options->problems.ReadWorkload());
  }
  PLANREG_TRY(CheckSideOutput(options->output, InputsOfPage(*options, workload.entries)));
  std::vector<importer::TrueTimes> truths;
  if (!options->timings.empty()) {
    PLANREG_ASSIGN(const auto table, options->layout.Read(options->timings, &view));
    truths = importer::TrueTimesOf(table);
  }
  PLANREG_ASSIGN(const Html body,
                 DevicesOnPage(*options, {view, workload.entries, truths, limits, api},
                               workload.skipped, devices));
  const std::string page = WholePage(*options, api, body).markup;
  PLANREG_TRY(internal::ReplaceFile(options->output, page));
  PrintMessage(
      fmt::format("wrote {}: {}", options->output, FormatBytes(static_cast<double>(page.size()))));
  return Exit::kDone;
}

}  // namespace

Command ReportCommand() {
  const auto options = std::make_shared<PageOptions>();
  Command command{"report",
                  "Write one HTML page on a workload's time, and on the models behind it",
                  "regtool report my.planreg --workload resnet50.onnx --mb 8 -o report.html",
                  {{"registry", &options->registry, "FILE", "The registry", true},
                   {"-o,--output", &options->output, "FILE", "The page to write", true}},
                  [options] { return WriteReportPage(options.get()); }};
  options->problems.AddTo(&command.options);
  options->limits.AddTo(&command.options);
  options->api.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--device", &options->device, "NAME", "Only this one of the registry's devices"},
       {"--timings", &options->timings, "CSV",
        "True times to judge the models on, in place of their own samples"}});
  options->layout.AddTo(&command.options);
  return command;
}

}  // namespace planreg::regtool
