#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "planreg/device.h"
#include "planreg/problem.h"
#include "planreg/query.h"

namespace planreg {

namespace internal {
struct PlanData;
}

enum class BufferRole : uint8_t {
  kInput = 0,
  kOutput = 1,
  kInputOutput = 2,
  kScratch = 3,   // A part of the workspace; it holds nothing between runs.
  kConstant = 4,  // Written by the steps marked `once`, and kept between runs.
};

struct PlanBuffer {
  // The caller's tensors have benchdnn's names: "src", "wei", "bia", "diff_dst", "post0".
  std::string_view name;
  BufferRole role = BufferRole::kInput;
  uint64_t bytes = 0;
  uint64_t workspace_offset = 0;  // For kScratch; a multiple of 1,024.

  // For the caller's tensors. Where the problem said `any`, `layout` is the plan's choice.
  DataType type = DataType::kNone;
  Layout layout;
  int rank = 0;
  Extents dims = {};

  bool is_tensor() const { return role <= BufferRole::kInputOutput; }
};

struct PlanArgument {
  enum class Kind : uint8_t {
    kBuffer = 0,
    kInt = 1,
    kUint = 2,
    kLong = 3,
    kFloat = 4,
    kTensorMap = 5,  // The next of PlanStep::tensor_maps, over `buffer`. Only for CUDA.
  };

  Kind kind = Kind::kBuffer;
  int buffer = -1;   // An index into Plan::buffers(); -1 is a null pointer.
  double value = 0;  // Exact for the integer kinds.
};

// What cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col takes, with the innermost axis first. Maps
// are not interleaved, and read zeros beyond their edges.
struct TensorMap {
  int rank = 0;
  bool is_im2col = false;
  bool rounds_to_tf32 = false;  // Loads round its f32 elements.
  int element_bytes = 0;
  int swizzle_bytes = 0;       // Below 32, there is none.
  int l2_promotion_bytes = 0;  // Below 64, likewise.
  std::array<uint64_t, 5> sizes = {};
  std::array<uint64_t, 4> strides_bytes = {};  // From the second axis on.
  std::array<uint32_t, 5> box = {};            // For im2col: channels, then pixels.
  std::array<uint32_t, 5> element_strides = {1, 1, 1, 1, 1};
  std::array<int32_t, 3> lower_corner = {};  // These two are for im2col.
  std::array<int32_t, 3> upper_corner = {};
  uint64_t span_bytes = 0;  // From its first element to the end of its last.
};

struct PlanStep {
  std::string_view kernel;  // The entry point. Empty for a step that fills a buffer with zeros.
  int zeroed_buffer = -1;
  bool once = false;                          // Needed only when the weights have changed.
  std::span<const std::string_view> sources;  // To be joined in order.
  std::span<const Parameter> defines;
  std::span<const std::string_view> options;
  std::array<size_t, 3> global = {1, 1, 1};
  std::array<size_t, 3> local = {1, 1, 1};
  std::span<const PlanArgument> arguments;
  // From a packed registry, the compiled program, for the selector's API. Otherwise empty.
  std::string_view binary = {};

  // With kCuda the sources are CUDA C++, and the fields below apply. Otherwise they are OpenCL C.
  Api api = Api::kOpenCl;
  size_t shared_bytes = 0;                    // Dynamic shared memory.
  std::array<size_t, 3> cluster = {1, 1, 1};  // In work-groups.
  bool is_dependent = false;                  // Whether to use programmatic dependent launch.
  std::span<const TensorMap> tensor_maps = {};

  // `defines` and `options` as one string for the compiler.
  std::string BuildOptions() const;
};

// How to run one kernel on one problem. Selector::Resolve fills it, and it is valid as long as that
// selector. Filling it again reuses its memory.
class Plan {
 public:
  Plan();
  ~Plan();
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;

  std::string_view kernel() const;
  std::string_view family() const;
  std::span<const Parameter> parameters() const;
  // The bytes stored with a kernel of another API. Such a plan has no steps.
  std::span<const std::byte> payload() const;

  std::span<const PlanBuffer> buffers() const;  // The caller's tensors come first.
  std::span<const PlanStep> steps() const;      // To be run in order.
  uint64_t workspace_bytes() const;

 private:
  friend class Selector;
  friend struct PlanAccess;

  std::unique_ptr<internal::PlanData> data_;
};

}  // namespace planreg
