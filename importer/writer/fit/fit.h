#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "schema/residual_generated.h"

namespace planreg::internal {

struct FitSample {
  uint32_t kernel;   // Below FitInput::kernel_count.
  uint32_t problem;  // Any number that is equal for the samples of one problem.
  double time_ns;
};

// The timings of a group: one family's kernels in one bucket.
struct FitInput {
  size_t kernel_count = 0;
  size_t term_count = 0;
  size_t feature_count = 0;
  bool uses_resident = false;
  // Those whose time is not positive and finite are ignored, as are those with a term that is not
  // finite. Their order does not matter.
  std::vector<FitSample> samples;
  // Computes a sample's terms and features, supposing that a compute unit holds `resident` of the
  // kernel's work-groups at once.
  std::function<void(const FitSample&, int resident, std::span<double> terms,
                     std::span<float> features)>
      evaluate;
  // The residual takes most of a fit's time. It sees only the first kMaxFeatures features.
  bool with_residual = true;
  // Then weights start from 1, and stay near it where samples are few.
  bool terms_are_times = false;
  // Gives up accuracy on slow kernels for the order of the fast ones. That suits small tables.
  bool favours_ranking = false;
};

struct KernelFit {
  // One for each term, positive and finite. Empty if the kernel has no usable sample.
  std::vector<float> weights;
  int resident = 1;
  // Mean |relative error| on held-out problems, with the residual if there is one. Negative if
  // there are too few samples to say.
  float held_out_error = -1;
};

struct GroupFit {
  std::vector<KernelFit> kernels;
  // Null unless it helps on held-out problems.
  std::unique_ptr<schema::ResidualT> residual;
  float held_out_error = -1;
  // The mean error that is left, as a logarithm, on each held-out problem's shortlist once the part
  // that its kernels share is taken out. Negative if there are too few samples to say.
  float ranking_error = -1;
  // Samples with the time that a model predicts which saw nothing of their problem.
  std::vector<FitSample> held_out;
};

// The same samples give the same bits on any machine.
GroupFit FitGroup(const FitInput& input);

}  // namespace planreg::internal
