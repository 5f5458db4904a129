// What a Problem holds, and the steps by which an operation fills it.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

#include "lib/base/hash.h"
#include "lib/problem/tensors.h"
#include "planreg/problem.h"

namespace planreg {
namespace internal {

// Stored in keys. The first three are also the values of the variable `form`.
enum class OperationKind : uint8_t {
  kConv = 0,
  kDeconv = 1,
  kInnerProduct = 2,
  kMatmul = 3,
  kReorder = 4,
  kCustom = 5,
  kBatchNorm = 6,
};

inline constexpr int64_t kMaxDimension = INT32_MAX;
// With these, the bytes of any tensor and the product b * m * n * k are exact as doubles.
inline constexpr double kElementLimit = 0x1p50;
inline constexpr double kMultiplyAddLimit = 0x1p53;

// Indexes for the arrays that have an entry for each slot.
inline constexpr int kSrcSlot = 0;
inline constexpr int kWeiSlot = 1;
inline constexpr int kDstSlot = 2;
inline constexpr std::array<std::string_view, kSlotCount> kSlotNames = {"src", "wei", "dst"};

// The traits of the normalised problem.
struct NormalTraits {
  OperationKind operation;
  Direction direction;
  std::array<DataType, kSlotCount> types;
  DataType bias_type;
  Granularity bias_granularity;
  MathMode math_mode;
  std::array<Granularity, 3> scales;       // src, wei, dst
  std::array<Granularity, 2> zero_points;  // src, dst
  uint8_t post_op_count;
  uint8_t strided_slots;  // Bit i: slot i has gaps that its layout does not describe.
  uint8_t reserved;
  std::array<Layout, kSlotCount> layouts;  // Canonical, over kernel axes.
};

// The canonical encoding is this struct's first `canonical_size` bytes.
struct CanonicalForm {
  NormalTraits traits;
  // The operation's normalised shape, and then three bytes for each post-op.
  alignas(8) std::array<std::byte, 296> body;
};
static_assert(std::has_unique_object_representations_v<CanonicalForm>);
static_assert(std::endian::native == std::endian::little, "stored keys are little-endian");

// It is never constructed, so that making a problem writes only what that problem needs.
struct ProblemData {
  uint32_t canonical_size;
  bool is_wide;  // A custom problem that needs "name=value". Its `operation_count` counts nothing.
  Hash128 key;
  Traits traits;  // The user's, with unused fields cleared.
  double operation_count;

  // A custom operation has no use for the fields after this one, and its body runs on over them.
  CanonicalForm canonical;
  alignas(8) std::array<std::byte, 256> given;  // The user's shape, in the operation's own type.
  std::array<Extents, kSlotCount> extents;      // Over kernel axes.
  std::array<Extents, kSlotCount> strides;      // Only for operations whose variables have them.
  std::array<double, kSlotCount> elements;      // Without padding.
  std::array<double, kSlotCount> spans;         // With it.
  std::array<double, 4> product;                // b, m, n, k
  double channels;                              // The length of a per-channel operand.

  OperationKind kind() const { return canonical.traits.operation; }
  char* canonical_bytes() {
    return reinterpret_cast<char*>(this) + offsetof(ProblemData, canonical);
  }
  const char* canonical_bytes() const { return const_cast<ProblemData*>(this)->canonical_bytes(); }

  template <typename Shape>
  Shape& Given() {
    static_assert(sizeof(Shape) <= sizeof(given) && std::is_trivially_copyable_v<Shape>);
    return *std::launder(reinterpret_cast<Shape*>(given.data()));
  }
  template <typename Shape>
  const Shape& Given() const {
    return const_cast<ProblemData*>(this)->Given<Shape>();
  }

  template <typename Shape>
  Shape& Normal() {
    static_assert(sizeof(Shape) + size_t{3} * kMaxPostOps <= sizeof(canonical.body));
    static_assert(std::has_unique_object_representations_v<Shape>, "padding would enter the key");
    return *std::launder(reinterpret_cast<Shape*>(canonical.body.data()));
  }
  template <typename Shape>
  const Shape& Normal() const {
    return const_cast<ProblemData*>(this)->Normal<Shape>();
  }
};

// First step: checks the traits, and fills in both forms of them. Normal layouts start as `any`.
Status StartProblem(ProblemData& data, OperationKind kind, const Traits& traits);

// Second step, once `extents` is filled in: counts elements, and refuses tensors that are too big.
Status CountElements(ProblemData& data);

// Last step, once everything else is filled in: adds block padding to the spans, checks the limits
// and makes the key. `shape_size` is how many bytes of the body the normalised shape takes.
Status FinishProblem(ProblemData& data, size_t shape_size);
// The last part of that alone, for an operation with no tensors.
void MakeKey(ProblemData& data, size_t shape_size);

// The error for a size outside [lowest, kMaxDimension].
[[gnu::cold]] Status BadDimension(std::string_view name, int64_t size, int64_t lowest);

constexpr bool IsDimension(int64_t size, int64_t lowest) {
  return size >= lowest && size <= kMaxDimension;
}

// The slots of A, B and C.
constexpr std::array<int, 3> ProductSlots(Direction direction) {
  switch (direction) {
    case Direction::kBackwardData:
      return {kDstSlot, kWeiSlot, kSrcSlot};
    case Direction::kBackwardWeights:
      return {kSrcSlot, kDstSlot, kWeiSlot};
    case Direction::kBackward:
      return {kSrcSlot, kDstSlot, kSrcSlot};
    default:
      return {kSrcSlot, kWeiSlot, kDstSlot};
  }
}

// Such an operand is indexed by a matmul's row, and is the same for every batch.
inline bool VariesByRow(Granularity granularity) {
  return granularity == Granularity::kPerRow || granularity == Granularity::kPerMatrix;
}

constexpr bool IsQuantized(const Traits& traits) {
  return traits.src_scale.granularity != Granularity::kNone ||
         traits.wei_scale.granularity != Granularity::kNone ||
         traits.dst_scale.granularity != Granularity::kNone ||
         traits.src_zero_point.granularity != Granularity::kNone ||
         traits.dst_zero_point.granularity != Granularity::kNone;
}

constexpr bool HasAttributes(const Traits& traits) {
  return traits.post_ops[0].kind != PostOpKind::kNone || IsQuantized(traits);
}

constexpr Layout LayoutOf(const Traits& traits, int slot) {
  return slot == kSrcSlot ? traits.src_layout
                          : (slot == kWeiSlot ? traits.wei_layout : traits.dst_layout);
}

}  // namespace internal

struct ProblemAccess {
  static_assert(sizeof(internal::ProblemData) <= sizeof(Problem::storage_));
  static_assert(std::is_trivially_copyable_v<internal::ProblemData>);

  static const internal::ProblemData& Data(const Problem& problem) {
    return *std::launder(reinterpret_cast<const internal::ProblemData*>(problem.storage_));
  }

  // Builds the problem inside the caller's result. `fill` takes a ProblemData& and gives a Status.
  template <typename Fill>
  static Result<Problem> Create(const Fill& fill) {
    Result<Problem> result(std::in_place, Problem::Blank{});
    Status status = fill(*std::launder(reinterpret_cast<internal::ProblemData*>(result->storage_)));
    if (!status.ok()) [[unlikely]] {
      result = std::move(status);
    }
    return result;
  }
};

}  // namespace planreg
