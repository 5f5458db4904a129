#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/select/bucket_index.h"
#include "lib/store/packed_programs.h"
#include "planreg/selector.h"

namespace planreg::internal {

// Everything that some registries hold for one device. It never changes after creation.
struct DeviceIndex {
  std::vector<Registry> registries;
  DeviceInfo entry;
  bool is_nearest = false;
  std::string staleness;
  double launch_ns = 0;
  double memory_ns_per_byte = 0;  // At the best calibrated rate; 0 with no calibration.
  double cache_bytes = 0;
  uint64_t max_buffer_bytes = 0;
  Api api = Api::kOpenCl;
  Compilers compilers;
  PackedPrograms packed;  // Those that the caller can load.
  std::vector<BucketIndex> buckets;
  std::vector<Requirements> unprepared;  // Buckets of operations that the options leave out.
  std::vector<std::string> missing_type_reasons;  // By DataType.

  static Result<DeviceIndex> Create(std::span<const Registry> layers,
                                    const SelectorOptions& options);

  bool HasApiFor(const Family& family) const {
    return api == Api::kCuda || family.record.api == schema::Api::OpenCl;
  }
  bool NeedsPackedPrograms(const Family& family) const {
    return !(family.record.api == schema::Api::Cuda ? compilers.cuda_cpp : compilers.opencl_c) &&
           !family.record.is_external;
  }

  // The time that memory takes for those of the problem's bytes that the cache cannot hold.
  double LeastTimeNs(const Problem& problem) const;

  // Null if there are no kernels for such problems.
  const BucketIndex* FindBucket(const Problem& problem) const;
  std::string_view WhyNoBucket(const Problem& problem) const;
};

}  // namespace planreg::internal
