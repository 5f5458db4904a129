// What the lookup benchmark's parts share. Failures are thrown, and main prints them.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "planreg/selector.h"

namespace planreg::bench {

using Figures = std::vector<std::pair<std::string, double>>;

inline void Require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Take(Result<T> result) {
  Require(result.status());
  return *std::move(result);
}

// The thread's processor time, which other programs on the machine hardly disturb.
template <typename Work>
double TimeNs(const Work& work, clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec start{};
  timespec end{};
  clock_gettime(clock, &start);
  work();
  clock_gettime(clock, &end);
  return 1e9 * static_cast<double>(end.tv_sec - start.tv_sec) +
         static_cast<double>(end.tv_nsec - start.tv_nsec);
}

// Heap and stacks, without mapped files.
inline double ResidentBytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  double file_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages >> file_pages;
  return (resident_pages - file_pages) * getpagesize();
}

// A convolution as an engine might hold it.
struct Layer {
  int32_t batch;
  int32_t in_channels;
  int32_t out_channels;
  int32_t size;
  int32_t filter;
  int32_t stride;
};

// Numbers below 2^30 give distinct layers, in no order that a processor could predict.
inline Layer LayerNumber(uint32_t number) {
  constexpr uint32_t kMask = (1u << 30) - 1;
  uint32_t bits = number * 0x9E3779B1 & kMask;
  bits = (bits ^ bits >> 15) * 0x85EBCA6B & kMask;
  bits ^= bits >> 13;
  const auto take = [&bits](int count) {
    return static_cast<int32_t>(std::exchange(bits, bits >> count) & ((1u << count) - 1));
  };
  return {1 + take(6), 8 + 8 * take(7), 8 + 8 * take(7), 7 + take(7), 1 + 2 * take(2), 1 + take(1)};
}

inline constexpr Traits kLayerTraits = {.src_type = DataType::kF16,
                                        .wei_type = DataType::kF16,
                                        .dst_type = DataType::kF16,
                                        .src_layout = Layout::ChannelsLast(),
                                        .dst_layout = Layout::ChannelsLast()};

inline Result<Problem> ProblemOf(const Layer& layer) {
  const ConvAxis axis{layer.size, layer.filter, layer.stride, layer.filter / 2};
  return Problem::Conv({layer.batch, layer.in_channels, layer.out_channels, 0, 2, {}, axis, axis},
                       kLayerTraits);
}

// One whole lookup, from the integers to the best kernel.
inline Candidate LookUp(const Selector& selector, const Layer& layer, const Query& query = {}) {
  const Result<Problem> problem = ProblemOf(layer);
  Candidate best;
  if (!problem.ok() || !selector.Select(*problem, {&best, 1}, query).ok()) {
    throw std::runtime_error("the registry has no kernel for an f16 channels-last convolution");
  }
  return best;
}

Figures MeasureBesideSqlite(const Registry& registry, const std::string& folder);
Figures MeasureThreads(const Selector& selector, int thread_count);
Figures MeasureMemory(const Registry& registry);
Figures MeasureOpening(const std::string& path, const std::string& prefix);
Figures MeasureOpeningBySize(const std::string& folder);
Figures MeasureOwnKernels();

}  // namespace planreg::bench
