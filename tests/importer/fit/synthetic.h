#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "importer/writer/fit/fit.h"

namespace planreg::testing {

// Tiled kernels on an imaginary device whose times are known exactly.
class SyntheticGroup {
 public:
  static constexpr size_t kTermCount = 4;
  static constexpr size_t kFeatureCount = 6;
  static constexpr uint32_t kKernelCount = 12;
  // Problems from this number on are never sampled by Input.
  static constexpr uint32_t kFirstUnseenProblem = 1000;

  // Multiplies a time by something of the tile's size and the share of the tiles that is filled.
  using Distortion = std::function<double(double tile, double fill)>;

  explicit SyntheticGroup(Distortion distortion = [](double, double) { return 1.0; });

  static std::vector<double> TrueWeights(uint32_t kernel);
  static int TrueResident(uint32_t kernel) { return static_cast<int>(1 + kernel % 4); }
  double TimeNs(uint32_t kernel, uint32_t problem) const;

  // Each kernel is timed on each problem with the chance `density`.
  internal::FitInput Input(uint32_t problem_count, double density = 1) const;

  // The fit's mean relative error on unseen problems, by the selector's own residual code.
  double UnseenError(const internal::GroupFit& fit) const;

 private:
  Distortion distortion_;
};

// A residual in its stored form.
class PackedResidual {
 public:
  explicit PackedResidual(const schema::ResidualT& residual) {
    builder_.Finish(schema::Residual::Pack(builder_, &residual));
  }
  const schema::Residual& operator*() const {
    return *flatbuffers::GetRoot<schema::Residual>(builder_.GetBufferPointer());
  }
  std::vector<uint8_t> Bytes() const {
    return {builder_.GetBufferPointer(), builder_.GetBufferPointer() + builder_.GetSize()};
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace planreg::testing
