#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "importer/writer/fit/linear_fit.h"
#include "importer/writer/fit/sample_table.h"
#include "lib/model/residual.h"

namespace planreg::internal {

// Samples of one problem, laid out as the selector hands a shortlist to the residual.
struct SampleBlock {
  int count = 0;
  uint32_t rows[kShortlist] = {};
  uint32_t kernels[kShortlist] = {};
  float linear_ns[kShortlist] = {};
  float features[kMaxFeatures][kShortlist] = {};
};

// One problem's samples, from the lowest linear time up. The first block is its shortlist.
using RankedProblem = std::vector<SampleBlock>;

// Leaves out the samples of kernels that have no weights.
std::vector<RankedProblem> RankSamples(const SampleTable& table, const SampleRows& rows,
                                       std::span<const LinearKernel> kernels);

// Chooses at most `limit` inputs for the network, and standardises them: the linear time, each
// feature that varies, and a / (b * c) wherever feature c is ceil(a / b) in every sample. That is
// how full the tiles or waves are. It is far cheaper to compute for a shortlist than as a feature.
std::vector<schema::ResidualInput> ChooseResidualInputs(std::span<const RankedProblem> problems,
                                                        size_t feature_count, size_t limit);

}  // namespace planreg::internal
