// An engine's own matrix product, on an imaginary device whose times are known exactly.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "planreg/selector.h"
#include "planreg/writer.h"

namespace planreg::testing {

class OwnKernels {
 public:
  static constexpr int kCount = 18;
  static constexpr int kUnits = 108;
  static constexpr std::string_view kDevice = "card";

  bool gives_programs = true;
  bool gives_units = true;
  // What the keys and parameters are called.
  std::string rows = "M", columns = "N", depth = "K", block_rows = "BM", block_columns = "BN";

  static std::string Name(int kernel);
  static double TimeNs(std::string_view kernel, int shape);
  static double BestNs(int shape);
  Problem Shape(int shape) const;

  // With the device and the kernels, and no timings.
  Writer Start() const;
  void Time(std::string_view kernel, int shape, Writer* writer) const;
  // Times every kernel on the shapes from `first` to before `end`.
  void TimeAll(int first, int end, Writer* writer) const;
  Writer Timed(int shape_count) const;

  // The first pick's speed as a share of the best, on shapes that no test times.
  double UnseenShare(const Selector& selector) const;
};

Selector Serve(Writer* writer);

}  // namespace planreg::testing
