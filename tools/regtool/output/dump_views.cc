#include "tools/regtool/output/dump_views.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "importer/writer/label.h"
#include "lib/problem/words.h"
#include "lib/store/conditions.h"
#include "lib/store/parameters.h"
#include "lib/store/regions.h"
#include "tools/regtool/output/conditions.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::BucketView;
using importer::KernelTime;
using importer::KernelView;
using importer::RegistryView;
using Cells = std::vector<std::string>;
using KernelList = std::vector<const KernelView*>;

void PrintExpressions(std::string_view label,
                      const std::vector<std::unique_ptr<schema::ExpressionT>>& list,
                      const internal::Requirements& bucket = {}) {
  for (const auto& expression : list) {
    PrintLine(fmt::format("  {:<12}{}", &expression == list.data() ? label : "",
                          ConditionInWords(expression->text, bucket)));
  }
}

// Calls `print` under a heading for each family of each bucket.
bool PrintByFamily(const RegistryView& registry, std::string_view subject, bool needs_model,
                   void (*print)(const BucketView& bucket, const schema::FamilyT& family,
                                 const KernelList& kernels)) {
  bool has_printed = false;
  for (const BucketView& bucket : registry.buckets) {
    std::map<std::string_view, KernelList> families;
    for (const auto& [name, kernel] : bucket.kernels) {
      if (kernel.descriptor.model || !needs_model)
        families[kernel.family->record.id].push_back(&kernel);
    }
    for (const auto& [id, kernels] : families) {
      const schema::FamilyT& family = kernels[0]->family->record;
      PrintHeading(fmt::format("{} of {}, {}", subject, family.name, bucket.name));
      print(bucket, family, kernels);
      has_printed = true;
    }
  }
  return has_printed;
}

// Prints a table for each bucket that has rows for it.
bool PrintByBucket(const RegistryView& registry, std::string_view subject,
                   Table (*tabulate)(const BucketView& bucket)) {
  bool has_printed = false;
  for (const BucketView& bucket : registry.buckets)
    has_printed |= tabulate(bucket).PrintUnder(fmt::format("{} of {}", subject, bucket.name));
  return has_printed;
}

void PrintKernelTable(const BucketView& bucket, const schema::FamilyT& family,
                      const KernelList& kernels) {
  Cells headings = {"kernel", "state", ">wins"};
  // Kernels of one family share their numbers, but each may have texts of its own.
  Cells names;
  for (const KernelView* kernel : kernels) {
    for (const TypedParameter& parameter :
         internal::ParametersOf(*kernel->family, kernel->descriptor)) {
      if (std::ranges::count(names, parameter.name) == 0) names.emplace_back(parameter.name);
    }
  }
  for (const std::string& name : names) headings.push_back(">" + name);
  headings.emplace_back("?payload");
  headings.emplace_back("?own reqs");
  Table table(headings);
  for (const KernelView* kernel : kernels) {
    const schema::DescriptorT& descriptor = kernel->descriptor;
    Cells cells = {descriptor.name, std::string(StateWord(descriptor.state)),
                   std::to_string(kernel->wins)};
    const auto parameters = internal::ParametersOf(*kernel->family, descriptor);
    for (const std::string& name : names) {
      const auto found = std::ranges::find(parameters, name, &TypedParameter::name);
      cells.push_back(found == parameters.end() ? "-" : ToString(found->value));
    }
    cells.push_back(
        descriptor.payload.empty() ? "" : internal::Quoted(internal::AsText(descriptor.payload)));
    Cells notes = OwnReqs(bucket, *kernel);
    if (!descriptor.given_workspace.empty())
      notes.push_back("workspace " + descriptor.given_workspace);
    if (!descriptor.deterministic) notes.emplace_back("not deterministic");
    cells.push_back(fmt::format("{}", fmt::join(notes, "; ")));
    table.AddRow(std::move(cells));
  }
  table.Print("  ");
  PrintExpressions("all need", family.reqs, bucket.requirements);
}

void PrintModelTable(const BucketView& /*bucket*/, const schema::FamilyT& family,
                     const KernelList& kernels) {
  PrintLine(fmt::format("  {}{}; held-out error {}", CountOf(family.terms.size(), "term"),
                        kernels[0]->has_residual ? " and a residual" : "",
                        FormatError(kernels[0]->family_error)));
  Cells headings = {"kernel", ">samples", ">error"};
  for (const auto& size : family.range) headings.push_back(">" + size->name);
  Table table(headings);
  for (const KernelView* kernel : kernels) {
    const schema::ModelT& model = *kernel->descriptor.model;
    Cells cells = {kernel->descriptor.name, std::to_string(model.samples),
                   FormatError(model.held_out_error)};
    for (size_t i = 0; i < family.range.size(); ++i) {
      cells.push_back(fmt::format("{:.0f}..{:.0f}", model.range_low[i], model.range_high[i]));
    }
    table.AddRow(std::move(cells));
  }
  table.Print("  ");
}

void PrintWeightTable(const BucketView& /*bucket*/, const schema::FamilyT& family,
                      const KernelList& kernels) {
  Table terms({"term", "expression"});
  Cells headings = {"kernel", ">resident"};
  for (const auto& term : family.terms) {
    terms.AddRow({term->name, term->text});
    headings.push_back(">" + term->name);
  }
  Table table(headings);
  for (const KernelView* kernel : kernels) {
    Cells cells = {kernel->descriptor.name};
    for (const float weight : kernel->descriptor.model->coefficients) {
      cells.push_back(fmt::format("{:.4g}", weight));
    }
    table.AddRow(std::move(cells));
  }
  terms.Print("  ");
  PrintLine();
  table.Print("  ");
}

bool ShowFamilies(const RegistryView& registry) {
  std::map<std::string_view, const schema::FamilyT*> families;
  for (const BucketView& bucket : registry.buckets) {
    for (const auto& [name, kernel] : bucket.kernels)
      families[kernel.family->record.id] = &kernel.family->record;
  }
  for (const auto& [id, family] : families) {
    const auto print = [](std::string_view label, const Cells& words) {
      if (!words.empty()) PrintLine(fmt::format("  {:<12}{}", label, fmt::join(words, ", ")));
    };
    Cells sources;
    for (const auto& source : family->sources) sources.push_back(source->name);
    PrintHeading(fmt::format("Family {}: {}", family->name, family->description));
    print("operation", {family->signature});
    print("revision", {family->revision});
    print("parameters", family->parameters);
    print("sources", sources);
    PrintExpressions("constraints", family->constraints);
    PrintExpressions("reqs", family->reqs);
  }
  return !families.empty();
}

// For each family, the longest name shows most of its parts.
bool ShowNames(const RegistryView& registry) {
  std::map<std::string_view, const KernelView*> examples;
  for (const BucketView& bucket : registry.buckets) {
    for (const auto& [name, kernel] : bucket.kernels) {
      const KernelView*& example = examples[kernel.family->record.name];
      if (!example || name.size() > example->descriptor.name.size()) example = &kernel;
    }
  }
  bool has_printed = false;
  for (const auto& [family, example] : examples) has_printed |= PrintNameLegend(*example);
  return has_printed;
}

bool ShowCalibration(const RegistryView& registry) {
  bool has_printed = false;
  for (const DeviceInfo& device : registry.devices) {
    Table facts({"fact", ">value"});
    for (const auto& [fact, value] : device.calibration) facts.AddCells(fact, value);
    has_printed |= facts.PrintUnder("Calibration of " + device.name);
  }
  return has_printed;
}

bool ShowNotes(const RegistryView& registry) {
  bool has_printed = false;
  for (const auto& [device, operation, text] : registry.registry.notes()) {
    if (!registry.FindDevice(device)) continue;
    PrintHeading(fmt::format("Note on {} for {}", operation, device));
    for (const std::string_view line : internal::SplitAt(text, '\n'))
      PrintLine(fmt::format("  {}", line));
    has_printed = true;
  }
  return has_printed;
}

// By the problem's text. Of equal times, the steadier comes first.
std::map<std::string_view, std::vector<KernelTime>> TimesByProblem(const BucketView& bucket,
                                                                   bool only_exact) {
  std::map<std::string_view, std::vector<KernelTime>> times;
  for (const auto& [key, problem] : bucket.problems) {
    const std::span<const KernelTime> listed = only_exact ? problem.ranking() : problem.times;
    if (listed.empty() || (only_exact && !problem.is_exact)) continue;
    std::ranges::sort(times[problem.text] = {listed.begin(), listed.end()}, {},
                      [](const KernelTime& t) { return std::tie(t.time_ns, t.spread, t.kernel); });
  }
  return times;
}

Table ExactResultTable(const BucketView& bucket) {
  Table table({"problem", "fastest", ">time", ">next", ">timed"});
  for (const auto& [text, times] : TimesByProblem(bucket, /*only_exact=*/true)) {
    table.AddCells(text, times[0].kernel, FormatTime(times[0].time_ns),
                   times.size() > 1 ? FormatTime(times[1].time_ns) : "-", times.size());
  }
  return table;
}

Table SampleTable(const BucketView& bucket) {
  Table table({"problem", "kernel", ">time", ">spread", "?programs"});
  for (const auto& [text, times] : TimesByProblem(bucket, /*only_exact=*/false)) {
    for (const KernelTime& time : times)
      table.AddCells(text, time.kernel, FormatTime(time.time_ns), FormatShare(time.spread),
                     time.programs > 0 ? std::to_string(time.programs) : "");
  }
  return table;
}

Table FailureTable(const BucketView& bucket) {
  static constexpr const char* kCauses[] = {"compile error", "launch error", "wrong result",
                                            "out of bounds", "crash",        "hang",
                                            "cut short",     "cannot run"};
  static_assert(std::size(kCauses) == static_cast<size_t>(schema::FailureKind::MAX) + 1);
  Table table({"kernel", "cause", "problem", "message"});
  std::set<std::string_view> shown;
  for (const auto& [name, kernel] : bucket.kernels) {
    for (const importer::FailureView& failure : kernel.failures) {
      if (failure.is_cut_short()) continue;
      const auto lines = internal::SplitAt(internal::TrimSpace(failure.message), '\n');
      table.AddCells(name, kCauses[static_cast<size_t>(failure.kind)], failure.problem->text,
                     lines[0]);
      // A compiler's log is given whole, but only once.
      if (!shown.insert(failure.message).second) continue;
      for (size_t i = 1; i < lines.size(); ++i) table.AddCells("", "", "", lines[i]);
    }
  }
  return table;
}

Table CutShortTable(const BucketView& bucket) {
  Table table({"kernel", "problem", "message"});
  for (const auto& [name, kernel] : bucket.kernels) {
    for (const importer::FailureView& failure : kernel.failures) {
      if (failure.is_cut_short()) table.AddCells(name, failure.problem->text, failure.message);
    }
  }
  return table;
}

Table PinTable(const BucketView& bucket) {
  Table table({"kernel", "problem", "ranges"});
  for (const importer::PinView& pin : bucket.pins)
    table.AddCells(pin.kernel, pin.problem,
                   pin.has_ranges ? ConditionInWords(internal::RangesOfPin(pin.key)) : "exact");
  return table;
}

// "conv --dt=f16" of a problem's text.
std::string OptionsOf(const std::string& text) {
  const size_t last_option = text.rfind(" --");
  return text.substr(0, text.find(' ', last_option == text.npos ? 0 : last_option + 1));
}

Table ExtensionTable(const BucketView& bucket) {
  std::map<std::pair<std::string, std::string>, std::array<size_t, 2>> counts;
  for (const auto& [name, kernel] : bucket.kernels) {
    for (const auto& extension : kernel.descriptor.extensions) {
      if (extension->name == internal::kUntriedTypes) continue;
      ++counts[{extension->name, extension->condition}][extension->works ? 0 : 1];
    }
  }
  Table table({"extension", ">works on", ">fails on", "condition"});
  for (const auto& [extension, count] : counts) {
    table.AddCells(extension.first, CountOf(count[0], "kernel"), CountOf(count[1], "kernel"),
                   ConditionInWords(extension.second, bucket.requirements));
  }
  return table;
}

}  // namespace

std::span<const DumpView> DumpViews() {
  static constexpr DumpView kViews[] = {
      {"calibration", ShowCalibration},
      {"notes", ShowNotes},
      {"families", ShowFamilies},
      {"names", ShowNames},
      {"kernels",
       [](const auto& all) { return PrintByFamily(all, "Kernels", false, PrintKernelTable); }},
      {"models",
       [](const auto& all) { return PrintByFamily(all, "Models", true, PrintModelTable); }},
      {"weights",
       [](const auto& all) { return PrintByFamily(all, "Weights", true, PrintWeightTable); }},
      {"exact",
       [](const auto& all) { return PrintByBucket(all, "Exact results", ExactResultTable); }},
      {"samples", [](const auto& all) { return PrintByBucket(all, "Samples", SampleTable); }},
      {"cut-short",
       [](const auto& all) { return PrintByBucket(all, "Runs cut short", CutShortTable); }},
      {"failures", [](const auto& all) { return PrintByBucket(all, "Failures", FailureTable); }},
      {"pins", [](const auto& all) { return PrintByBucket(all, "Pins", PinTable); }},
      {"extensions",
       [](const auto& all) { return PrintByBucket(all, "Extensions", ExtensionTable); }}};
  return kViews;
}

std::string FormatError(double held_out_error) {
  return held_out_error >= 0 ? FormatShare(held_out_error) : "-";
}

bool PrintNameLegend(const KernelView& kernel) {
  const schema::FamilyT& family = kernel.family->record;
  if (family.label.empty()) return false;
  std::vector<std::pair<std::string, Cells>> parts(1);
  for (std::string_view rest = family.label; !rest.empty();) {
    const std::string_view piece = rest.substr(0, rest[0] == '{' ? rest.find('}') + 1 : 1);
    const auto text = internal::FillLabel(piece, family.parameters, kernel.descriptor.parameters);
    if (piece.empty() || !text) return false;
    rest.remove_prefix(piece.size());
    if (text->starts_with('_')) parts.emplace_back();
    parts.back().first += text->substr(text->starts_with('_') ? 1 : 0);
    if (piece[0] != '{' || text->empty()) continue;
    const std::string_view field = piece.substr(piece.find_last_of("{:") + 1);
    const std::string_view name = field.substr(0, field.find_first_of("=}"));
    const size_t index = std::ranges::find(family.parameters, name) - family.parameters.begin();
    parts.back().second.push_back(
        fmt::format("{} = {}", name, kernel.descriptor.parameters.at(index)));
  }
  Table table({"part", "means"});
  table.AddCells(family.name,
                 "its family" + (family.description.empty() ? "" : ": " + family.description));
  for (const auto& [text, values] : parts) {
    if (!values.empty()) table.AddCells(text, fmt::format("{}", fmt::join(values, ", ")));
  }
  return table.PrintUnder("How to read the name " + kernel.descriptor.name);
}

std::vector<std::string> OwnReqs(const BucketView& bucket, const KernelView& kernel) {
  std::vector<std::string> reqs;
  for (const std::string& req : kernel.descriptor.given_reqs)
    reqs.push_back(ConditionInWords(req, bucket.requirements));
  for (const auto& extension : kernel.descriptor.extensions) {
    if (!extension->works)
      reqs.push_back(internal::DescribeFailedExtension(extension->name, extension->condition));
  }
  for (const auto& region : kernel.descriptor.regions) {
    reqs.push_back((region->has_failed ? "fails where " : "ranks last where ") +
                   ConditionInWords(internal::DescribeRegion(*region)));
  }
  for (const auto& req : kernel.descriptor.reqs) {
    if (req->name != "traits") continue;
    std::set<std::string> traits;
    for (const importer::ProblemView* problem : kernel.timed_on)
      traits.insert(OptionsOf(problem->text));
    // Where no option was ever given, there is nothing to tell.
    if (traits.size() > 1 || (traits.size() == 1 && traits.begin()->find(' ') != std::string::npos))
      reqs.push_back(fmt::format("like {}", fmt::join(traits, " or ")));
  }
  return reqs;
}

}  // namespace planreg::regtool
