// The tables that `regtool dump` prints.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/inspect/registry_view.h"
#include "lib/select/explain.h"

namespace planreg::regtool {

using Buckets = std::span<const importer::BucketView>;

struct DumpView {
  std::string_view name;
  // Returns whether there was anything to show.
  bool (*print)(Buckets buckets);
};

std::span<const DumpView> DumpViews();

void PrintSummary(const importer::RegistryView& registry);

using internal::StateWord;
std::string FormatError(double held_out_error);

// The kernel's own reqs. Those that keep it to the traits it was timed on are in benchdnn's words.
std::vector<std::string> OwnReqs(const importer::KernelView& kernel);

}  // namespace planreg::regtool
