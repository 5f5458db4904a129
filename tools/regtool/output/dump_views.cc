#include "tools/regtool/output/dump_views.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lib/store/conditions.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using internal::DraftBucket;
using internal::DraftGroup;
using internal::DraftKernel;
using Cells = std::vector<std::string>;
using KernelList = std::vector<const DraftKernel*>;

void PrintExpressions(std::string_view label,
                      const std::vector<std::unique_ptr<schema::ExpressionT>>& list) {
  for (const auto& expression : list) {
    PrintLine(fmt::format("  {:<12}{}", &expression == list.data() ? label : "", expression->text));
  }
}

// Calls `print` under a heading for each family of each bucket that has kernels which are `wanted`.
template <typename Wanted, typename Print>
bool PrintByGroup(std::span<const ShownBucket> buckets, std::string_view subject, Wanted wanted,
                  Print print) {
  bool has_printed = false;
  for (const ShownBucket& shown : buckets) {
    for (const auto& [id, group] : shown.bucket->groups) {
      KernelList kernels;
      for (const auto& [name, kernel] : shown.bucket->kernels) {
        if (kernel.family_id == id && wanted(kernel)) kernels.push_back(&kernel);
      }
      if (kernels.empty()) continue;
      PrintLine();
      PrintLine(fmt::format("{} of {}, {}", subject, group.family->record.name, shown.title));
      print(shown, group, kernels);
      has_printed = true;
    }
  }
  return has_printed;
}

// Prints a table for each bucket for which `list` gives rows.
template <typename List>
bool PrintByBucket(std::span<const ShownBucket> buckets, std::string_view subject,
                   const Cells& headings, List list) {
  bool has_printed = false;
  for (const ShownBucket& shown : buckets) {
    std::vector<Cells> rows;
    list(*shown.bucket, rows);
    if (rows.empty()) continue;
    Table table(headings);
    for (Cells& row : rows) table.AddRow(std::move(row));
    PrintLine();
    PrintLine(fmt::format("{} of {}", subject, shown.title));
    table.Print("  ");
    has_printed = true;
  }
  return has_printed;
}

void PrintKernelTable(const ShownBucket& shown, const DraftGroup& group,
                      const KernelList& kernels) {
  const schema::FamilyT& family = group.family->record;
  PrintExpressions("all need", family.reqs);
  Cells headings = {"kernel", "state", ">wins"};
  for (const std::string& parameter : family.parameters) headings.push_back(">" + parameter);
  headings.emplace_back("own reqs");
  Table table(headings);
  for (const DraftKernel* kernel : kernels) {
    const schema::DescriptorT& descriptor = kernel->descriptor;
    Cells cells = {descriptor.name, std::string(StateWord(descriptor.state)),
                   std::to_string(shown.wins.at(descriptor.name))};
    for (const double value : descriptor.parameters) cells.push_back(fmt::format("{}", value));
    Cells notes = OwnReqs(*shown.bucket, *kernel);
    if (!descriptor.given_workspace.empty())
      notes.push_back("workspace " + descriptor.given_workspace);
    if (!descriptor.deterministic) notes.emplace_back("not deterministic");
    cells.push_back(fmt::format("{}", fmt::join(notes, "; ")));
    table.AddRow(std::move(cells));
  }
  table.Print("  ");
}

void PrintModelTable(const ShownBucket& /*shown*/, const DraftGroup& group,
                     const KernelList& kernels) {
  const schema::FamilyT& family = group.family->record;
  PrintLine(fmt::format("  {}{}; held-out error {}", CountOf(family.terms.size(), "term"),
                        group.residual ? " and a residual" : "",
                        FormatError(group.held_out_error)));
  Cells headings = {"kernel", ">samples", ">error"};
  for (const auto& size : family.range) headings.push_back(">" + size->name);
  Table table(headings);
  for (const DraftKernel* kernel : kernels) {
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

void PrintWeightTable(const ShownBucket& /*shown*/, const DraftGroup& group,
                      const KernelList& kernels) {
  Table terms({"term", "expression"});
  Cells headings = {"kernel", ">resident"};
  for (const auto& term : group.family->record.terms) {
    terms.AddRow({term->name, term->text});
    headings.push_back(">" + term->name);
  }
  Table table(headings);
  for (const DraftKernel* kernel : kernels) {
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

bool HasModel(const DraftKernel& kernel) { return kernel.descriptor.model != nullptr; }

bool ShowKernels(std::span<const ShownBucket> buckets) {
  return PrintByGroup(
      buckets, "Kernels", [](const DraftKernel&) { return true; }, PrintKernelTable);
}

bool ShowModels(std::span<const ShownBucket> buckets) {
  return PrintByGroup(buckets, "Models", HasModel, PrintModelTable);
}

bool ShowWeights(std::span<const ShownBucket> buckets) {
  return PrintByGroup(buckets, "Weights", HasModel, PrintWeightTable);
}

bool ShowFamilies(std::span<const ShownBucket> buckets) {
  internal::ByName<const schema::FamilyT*> families;
  for (const ShownBucket& shown : buckets) {
    for (const auto& [id, group] : shown.bucket->groups) families[id] = &group.family->record;
  }
  for (const auto& [id, family] : families) {
    const auto print = [](std::string_view label, const Cells& words) {
      if (!words.empty()) PrintLine(fmt::format("  {:<12}{}", label, fmt::join(words, ", ")));
    };
    Cells sources;
    for (const auto& source : family->sources) sources.push_back(source->name);
    PrintLine();
    PrintLine(fmt::format("Family {}: {}", family->name, family->description));
    print("operation", {family->signature});
    print("revision", {family->revision});
    print("parameters", family->parameters);
    print("sources", sources);
    PrintExpressions("constraints", family->constraints);
    PrintExpressions("reqs", family->reqs);
  }
  return !families.empty();
}

struct NamedSample {
  internal::DraftSample sample;
  std::string kernel;

  friend auto operator<=>(const NamedSample&, const NamedSample&) = default;
};

// By the problem's text, fastest first.
internal::ByName<std::vector<NamedSample>> SamplesByProblem(const DraftBucket& bucket,
                                                            bool only_exact) {
  internal::ByName<std::vector<NamedSample>> samples;
  for (const auto& [name, kernel] : bucket.kernels) {
    if (only_exact && kernel.descriptor.state == schema::State::Rejected) continue;
    for (const auto& [key, sample] : kernel.samples) {
      const internal::DraftProblem& problem = bucket.problems.at(key);
      if (problem.is_exact || !only_exact) samples[problem.text].push_back({sample, name});
    }
  }
  for (auto& [text, list] : samples) std::sort(list.begin(), list.end());
  return samples;
}

bool ShowExactResults(std::span<const ShownBucket> buckets) {
  return PrintByBucket(
      buckets, "Exact results", {"problem", "fastest", ">time", ">next", ">timed"},
      [](const DraftBucket& bucket, std::vector<Cells>& rows) {
        for (const auto& [text, list] : SamplesByProblem(bucket, /*only_exact=*/true)) {
          rows.push_back({text, list[0].kernel, FormatTime(list[0].sample.time_ns),
                          list.size() > 1 ? FormatTime(list[1].sample.time_ns) : "-",
                          std::to_string(list.size())});
        }
      });
}

bool ShowSamples(std::span<const ShownBucket> buckets) {
  return PrintByBucket(
      buckets, "Samples", {"problem", "kernel", ">time", ">spread"},
      [](const DraftBucket& bucket, std::vector<Cells>& rows) {
        for (const auto& [text, list] : SamplesByProblem(bucket, /*only_exact=*/false)) {
          for (const auto& [sample, kernel] : list) {
            rows.push_back({text, kernel, FormatTime(sample.time_ns), FormatShare(sample.spread)});
          }
        }
      });
}

bool ShowFailures(std::span<const ShownBucket> buckets) {
  static constexpr const char* kCauses[] = {"compile error", "launch error", "wrong result",
                                            "out of bounds", "crash",        "hang",
                                            "cut short"};
  static_assert(std::size(kCauses) == static_cast<size_t>(schema::FailureKind::MAX) + 1);
  return PrintByBucket(
      buckets, "Failures", {"kernel", "cause", "problem", "message"},
      [](const DraftBucket& bucket, std::vector<Cells>& rows) {
        for (const auto& [name, kernel] : bucket.kernels) {
          for (const auto& [key, failure] : kernel.failures) {
            const auto& [kind, message] = failure;
            rows.push_back({name, kCauses[static_cast<size_t>(kind)], bucket.problems.at(key).text,
                            message.substr(0, message.find('\n'))});
          }
        }
      });
}

bool ShowPins(std::span<const ShownBucket> buckets) {
  return PrintByBucket(
      buckets, "Pins", {"kernel", "problem", "ranges"},
      [](const DraftBucket& bucket, std::vector<Cells>& rows) {
        for (const auto& [bytes, pin] : bucket.exact_pins) {
          rows.push_back({pin.kernel, pin.problem, "exact"});
        }
        for (const auto& [condition, pin] : bucket.range_pins) {
          rows.push_back({pin.kernel, pin.problem, std::string(internal::RangesOfPin(condition))});
        }
      });
}

bool ShowExtensions(std::span<const ShownBucket> buckets) {
  return PrintByBucket(
      buckets, "Extensions", {"extension", ">works on", ">fails on", "condition"},
      [](const DraftBucket& bucket, std::vector<Cells>& rows) {
        std::map<std::pair<std::string, std::string>, std::array<size_t, 2>> counts;
        for (const auto& [name, kernel] : bucket.kernels) {
          for (const auto& extension : kernel.descriptor.extensions) {
            if (extension->name == internal::kUntriedTypes) continue;
            ++counts[{extension->name, extension->condition}][extension->works ? 0 : 1];
          }
        }
        for (const auto& [extension, count] : counts) {
          rows.push_back({extension.first, CountOf(count[0], "kernel"), CountOf(count[1], "kernel"),
                          extension.second});
        }
      });
}

}  // namespace

std::span<const DumpView> DumpViews() {
  static constexpr DumpView kViews[] = {
      {"families", ShowFamilies}, {"kernels", ShowKernels},    {"models", ShowModels},
      {"weights", ShowWeights},   {"exact", ShowExactResults}, {"samples", ShowSamples},
      {"failures", ShowFailures}, {"pins", ShowPins},          {"extensions", ShowExtensions}};
  return kViews;
}

std::string_view StateWord(schema::State state) {
  constexpr std::string_view kWords[] = {"untimed", "active", "inactive", "rejected"};
  return kWords[static_cast<size_t>(state)];
}

std::string FormatError(float held_out_error) {
  return held_out_error >= 0 ? FormatShare(held_out_error) : "-";
}

std::vector<std::string> OwnReqs(const DraftBucket& bucket, const DraftKernel& kernel) {
  std::vector<std::string> reqs = kernel.descriptor.given_reqs;
  for (const auto& extension : kernel.descriptor.extensions) {
    if (!extension->works)
      reqs.push_back(internal::DescribeFailedExtension(extension->name, extension->condition));
  }
  for (const auto& req : kernel.descriptor.reqs) {
    if (req->name != "traits") continue;
    std::set<std::string> traits;
    for (const auto& [key, sample] : kernel.samples) {
      const std::string& text = bucket.problems.at(key).text;
      traits.insert(text.substr(0, text.rfind(' ')));
    }
    reqs.push_back(fmt::format("like {}", fmt::join(traits, " or ")));
  }
  return reqs;
}

}  // namespace planreg::regtool
