// The tables that `regtool dump` prints.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/writer/contents.h"

namespace planreg::regtool {

// A bucket that has passed the filters.
struct ShownBucket {
  std::string title;  // With the device, if there are several.
  const internal::DraftBucket* bucket = nullptr;
  // For each kernel, on how many problems no other was faster, filtered or not.
  internal::ByName<size_t> wins;
};

struct DumpView {
  std::string_view name;
  // Returns whether there was anything to show.
  bool (*print)(std::span<const ShownBucket> buckets);
};

std::span<const DumpView> DumpViews();

void PrintSummary(const internal::Contents& contents, std::span<const ShownBucket> buckets);

std::string_view StateWord(schema::State state);
std::string FormatError(float held_out_error);

// The kernel's own reqs. Those that keep it to the traits it was timed on are in benchdnn's words.
std::vector<std::string> OwnReqs(const internal::DraftBucket& bucket,
                                 const internal::DraftKernel& kernel);

}  // namespace planreg::regtool
