#pragma once

#include <deque>
#include <map>

#include "importer/operations/draw.h"
#include "importer/tuner/manifests/definition.h"
#include "planreg/device.h"

namespace planreg::importer {

// Repeatable streams of random problems for one bucket. Entry n of a stream is the same in every
// build with this seed, which lets a build resume. Problems live as long as the source, and each
// `like` must.
class ProblemSource {
 public:
  // `family` gives the ranges of a custom operation's dimensions.
  ProblemSource(const FamilyDefinition* family, DrawLimits limits, uint64_t seed)
      : family_(family), limits_(limits), seed_(seed) {}

  const Problem& Realistic(const Problem& like, size_t index) { return Entry(like, index, false); }
  const Problem& Ragged(const Problem& like, size_t index) { return Entry(like, index, true); }

 private:
  struct Stream {
    internal::Random random;
    std::deque<Problem> problems;
  };

  const Problem& Entry(const Problem& like, size_t index, bool is_ragged);
  DrawLimits LimitsOfDraw(const Problem& like, size_t index) const;
  Problem DrawCustom(const Problem& like, bool is_ragged, internal::Random* random) const;

  const FamilyDefinition* family_;
  DrawLimits limits_;
  uint64_t seed_;
  std::map<std::pair<const Problem*, bool>, Stream> streams_;
};

// Caps that keep the largest training problem near a millisecond on a GPU, and near ten on a CPU.
DrawLimits LimitsFor(const DeviceInfo& device, uint64_t memory_bytes);

}  // namespace planreg::importer
