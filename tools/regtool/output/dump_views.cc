#include "tools/regtool/output/dump_views.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lib/store/conditions.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::BucketView;
using importer::KernelTime;
using importer::KernelView;
using Cells = std::vector<std::string>;
using KernelList = std::vector<const KernelView*>;

void PrintExpressions(std::string_view label,
                      const std::vector<std::unique_ptr<schema::ExpressionT>>& list) {
  for (const auto& expression : list) {
    PrintLine(fmt::format("  {:<12}{}", &expression == list.data() ? label : "", expression->text));
  }
}

// Calls `print` under a heading for each family of each bucket.
bool PrintByFamily(Buckets buckets, std::string_view subject, bool needs_model,
                   void (*print)(const schema::FamilyT& family, const KernelList& kernels)) {
  bool has_printed = false;
  for (const BucketView& bucket : buckets) {
    std::map<std::string_view, KernelList> families;
    for (const auto& [name, kernel] : bucket.kernels) {
      if (kernel.descriptor.model || !needs_model)
        families[kernel.family->record.id].push_back(&kernel);
    }
    for (const auto& [id, kernels] : families) {
      const schema::FamilyT& family = kernels[0]->family->record;
      PrintHeading(fmt::format("{} of {}, {}", subject, family.name, bucket.name));
      print(family, kernels);
      has_printed = true;
    }
  }
  return has_printed;
}

// Prints a table for each bucket that has rows for it.
bool PrintByBucket(Buckets buckets, std::string_view subject,
                   Table (*tabulate)(const BucketView& bucket)) {
  bool has_printed = false;
  for (const BucketView& bucket : buckets)
    has_printed |= tabulate(bucket).PrintUnder(fmt::format("{} of {}", subject, bucket.name));
  return has_printed;
}

void PrintKernelTable(const schema::FamilyT& family, const KernelList& kernels) {
  PrintExpressions("all need", family.reqs);
  Cells headings = {"kernel", "state", ">wins"};
  for (const std::string& parameter : family.parameters) headings.push_back(">" + parameter);
  headings.emplace_back("own reqs");
  Table table(headings);
  for (const KernelView* kernel : kernels) {
    const schema::DescriptorT& descriptor = kernel->descriptor;
    Cells cells = {descriptor.name, std::string(StateWord(descriptor.state)),
                   std::to_string(kernel->wins)};
    for (const double value : descriptor.parameters) cells.push_back(fmt::format("{}", value));
    Cells notes = OwnReqs(*kernel);
    if (!descriptor.given_workspace.empty())
      notes.push_back("workspace " + descriptor.given_workspace);
    if (!descriptor.deterministic) notes.emplace_back("not deterministic");
    cells.push_back(fmt::format("{}", fmt::join(notes, "; ")));
    table.AddRow(std::move(cells));
  }
  table.Print("  ");
}

void PrintModelTable(const schema::FamilyT& family, const KernelList& kernels) {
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

void PrintWeightTable(const schema::FamilyT& family, const KernelList& kernels) {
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

bool ShowFamilies(Buckets buckets) {
  std::map<std::string_view, const schema::FamilyT*> families;
  for (const BucketView& bucket : buckets) {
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
  Table table({"problem", "kernel", ">time", ">spread"});
  for (const auto& [text, times] : TimesByProblem(bucket, /*only_exact=*/false)) {
    for (const KernelTime& time : times)
      table.AddCells(text, time.kernel, FormatTime(time.time_ns), FormatShare(time.spread));
  }
  return table;
}

Table FailureTable(const BucketView& bucket) {
  static constexpr const char* kCauses[] = {"compile error", "launch error", "wrong result",
                                            "out of bounds", "crash",        "hang",
                                            "cut short"};
  static_assert(std::size(kCauses) == static_cast<size_t>(schema::FailureKind::MAX) + 1);
  Table table({"kernel", "cause", "problem", "message"});
  for (const auto& [name, kernel] : bucket.kernels) {
    for (const auto& [problem, kind, message] : kernel.failures) {
      table.AddCells(name, kCauses[static_cast<size_t>(kind)], problem->text,
                     message.substr(0, message.find('\n')));
    }
  }
  return table;
}

Table PinTable(const BucketView& bucket) {
  Table table({"kernel", "problem", "ranges"});
  for (const importer::PinView& pin : bucket.pins)
    table.AddCells(pin.kernel, pin.problem,
                   pin.has_ranges ? internal::RangesOfPin(pin.key) : "exact");
  return table;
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
                   extension.second);
  }
  return table;
}

}  // namespace

std::span<const DumpView> DumpViews() {
  static constexpr DumpView kViews[] = {
      {"families", ShowFamilies},
      {"kernels",
       [](Buckets all) { return PrintByFamily(all, "Kernels", false, PrintKernelTable); }},
      {"models", [](Buckets all) { return PrintByFamily(all, "Models", true, PrintModelTable); }},
      {"weights",
       [](Buckets all) { return PrintByFamily(all, "Weights", true, PrintWeightTable); }},
      {"exact", [](Buckets all) { return PrintByBucket(all, "Exact results", ExactResultTable); }},
      {"samples", [](Buckets all) { return PrintByBucket(all, "Samples", SampleTable); }},
      {"failures", [](Buckets all) { return PrintByBucket(all, "Failures", FailureTable); }},
      {"pins", [](Buckets all) { return PrintByBucket(all, "Pins", PinTable); }},
      {"extensions", [](Buckets all) { return PrintByBucket(all, "Extensions", ExtensionTable); }}};
  return kViews;
}

std::string FormatError(double held_out_error) {
  return held_out_error >= 0 ? FormatShare(held_out_error) : "-";
}

std::vector<std::string> OwnReqs(const KernelView& kernel) {
  std::vector<std::string> reqs = kernel.descriptor.given_reqs;
  for (const auto& extension : kernel.descriptor.extensions) {
    if (!extension->works)
      reqs.push_back(internal::DescribeFailedExtension(extension->name, extension->condition));
  }
  for (const auto& req : kernel.descriptor.reqs) {
    if (req->name != "traits") continue;
    std::set<std::string> traits;
    for (const importer::ProblemView* problem : kernel.timed_on)
      traits.insert(problem->text.substr(0, problem->text.rfind(' ')));
    reqs.push_back(fmt::format("like {}", fmt::join(traits, " or ")));
  }
  return reqs;
}

}  // namespace planreg::regtool
