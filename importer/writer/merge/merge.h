// Joins the contents of two writers.
#pragma once

#include "importer/writer/contents.h"

namespace planreg::internal {

// The result keeps the declarations and the origin of `first`.
Result<Contents> MergeContents(Contents first, const Contents& second);

// Writer::Update.
Result<Contents> UpdateContents(Contents older, const Contents& newer, const UpdateOptions& options,
                                UpdateSummary* summary);

// If `path` is the file that the contents came from, takes in what others have published there
// since. The caller holds the file's lock.
Status TakeInConcurrentChanges(const std::string& path, Contents* contents);

// Whether both are one kernel. Its timings and its model may differ.
bool HaveSameDefinition(const DraftBucket& bucket, const DraftKernel& kernel,
                        const DraftBucket& other_bucket, const DraftKernel& other);

}  // namespace planreg::internal
