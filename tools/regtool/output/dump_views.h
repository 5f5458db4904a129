// The tables that `regtool dump` prints.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/inspect/registry_view.h"
#include "lib/select/explain.h"

namespace planreg::regtool {

struct DumpView {
  std::string_view name;
  // Returns whether there was anything to show.
  bool (*print)(const importer::RegistryView& registry);
};

std::span<const DumpView> DumpViews();

Status PrintSummary(const importer::RegistryView& registry);
Status PrintCoverage(const importer::RegistryView& registry, const std::string& device);
// What each part of the kernel's name stands for. False unless its family's label made the name.
bool PrintNameLegend(const importer::KernelView& kernel);

using internal::StateWord;
std::string FormatError(double held_out_error);

// The kernel's own reqs. Those that keep it to the traits it was timed on are in benchdnn's words.
std::vector<std::string> OwnReqs(const importer::BucketView& bucket,
                                 const importer::KernelView& kernel);

}  // namespace planreg::regtool
