// Matmul: checks, normalisation and variables.
#include "lib/problem/operations/matmul.h"

#include <algorithm>
#include <cstring>

#include "lib/base/error.h"

namespace planreg {
namespace internal {
namespace {

constexpr int kRowAxis = 4;
constexpr int kColumnAxis = 5;

// In the key, the strides of each strided tensor follow it.
struct NormalMatmul {
  std::array<int32_t, kMaxBatchRank> src_batch, wei_batch;
  int32_t m, n, k;
};

// A tensor over the user's axes.
struct MatmulOperand {
  Extents dims;
  Layout layout;    // Resolved or `any`. Row-major has six axes, whatever the rank.
  Extents strides;  // Row-major if the layout is `any` or blocked.
  double span;      // 0 unless strides were given.
};
using MatmulOperands = std::array<MatmulOperand, kSlotCount>;

Status CheckMatmulShape(const MatmulShape& shape) {
  if (shape.batch_rank < 0 || shape.batch_rank > kMaxBatchRank) {
    return Invalid("the batch rank is {}, and must be 0 to {}", shape.batch_rank, kMaxBatchRank);
  }
  if (!IsDimension(shape.m, 1)) return BadDimension("m", shape.m, 1);
  if (!IsDimension(shape.n, 1)) return BadDimension("n", shape.n, 1);
  if (!IsDimension(shape.k, 1)) return BadDimension("k", shape.k, 1);
  for (int i = 0; i < shape.batch_rank; ++i) {
    const int64_t src = shape.src_batch[i];
    const int64_t wei = shape.wei_batch[i];
    if (!IsDimension(src, 1)) return BadDimension("a batch dimension of src", src, 1);
    if (!IsDimension(wei, 1)) return BadDimension("a batch dimension of wei", wei, 1);
    if (src != wei && src != 1 && wei != 1) {
      return Invalid("batch dimension {} is {} in src and {} in wei; only a 1 broadcasts", i, src,
                     wei);
    }
  }
  return {};
}

void FillMatmulDims(const MatmulShape& shape, int slot, Extents& dims) {
  dims = {1, 1, 1, 1, 1, 1};
  for (int i = 0; i < shape.batch_rank; ++i) {
    dims[i] = std::max(slot == kWeiSlot ? 1 : shape.src_batch[i],
                       slot == kSrcSlot ? 1 : shape.wei_batch[i]);
  }
  dims[shape.batch_rank] = slot == kWeiSlot ? shape.k : shape.m;
  dims[shape.batch_rank + 1] = slot == kSrcSlot ? shape.k : shape.n;
}

// Finds the order that given strides imply, and refuses those that make elements overlap.
Status ReadStrides(int rank, MatmulOperand& operand) {
  operand.layout = OrderOfStrides(operand.strides, rank);
  const LayoutParts parts = DecodeLayout(operand.layout);
  operand.span = 1;
  double filled = 1;
  for (int i = rank - 1; i >= 0; --i) {
    const int axis = parts.order[i];
    const auto stride = static_cast<double>(operand.strides[axis]);
    const auto size = static_cast<double>(operand.dims[axis]);
    if (stride < 0 || (size > 1 && stride < filled)) {
      return Invalid("the stride {} of dimension {} makes elements overlap", operand.strides[axis],
                     axis);
    }
    if (size > 1) filled = stride * size;
    operand.span += stride * (size - 1);
  }
  if (operand.span >= kElementLimit)
    return Invalid("sizes overflow: the strides span 2^50 or more");
  return {};
}

Status ReadOperand(const ProblemData& data, int slot, MatmulOperand& operand) {
  const MatmulShape& shape = data.Given<GivenMatmul>().shape;
  const int rank = shape.batch_rank + 2;
  operand.dims = data.extents[slot];
  operand.span = 0;
  if (HasStrides(shape.*kStrideMembers[slot])) {
    operand.strides = shape.*kStrideMembers[slot];
    return ReadStrides(rank, operand);
  }
  const Layout tag = LayoutOf(data.traits, slot);
  operand.layout = tag == Layout::Plain() ? kRowMajorLayout : tag;
  if (!tag.is_any() && tag != Layout::Plain()) {
    PLANREG_ASSIGN(operand.layout, ResolveLayout(tag, rank));
    // Blocks that change no offset must not stand in the way of merging.
    if (IsBlocked(operand.layout)) operand.layout = SimplestLayout(operand.layout, operand.dims);
    if (!IsBlocked(operand.layout)) {
      operand.strides = DenseStrides(operand.layout, operand.dims);
      return {};
    }
  }
  operand.strides.back() = 1;
  for (int axis = kMaxRank - 1; axis > 0; --axis) {
    operand.strides[axis - 1] = operand.strides[axis] * operand.dims[axis];
  }
  return {};
}

bool HasPerRowOperand(const ProblemData& data) {
  return VariesByRow(data.canonical.traits.bias_granularity) ||
         std::any_of(data.traits.post_ops.begin(), data.traits.post_ops.end(),
                     [](const PostOp& op) { return VariesByRow(op.granularity); });
}

// Whether the user's batch axis continues the kernel axis in every tensor, so that one index can
// run over both. Rows are such an axis for src and dst, and a broadcast one for the weights.
bool CanJoin(const ProblemData& data, const MatmulOperands& operands, int axis, int kernel_axis) {
  const int64_t joined = data.extents[kDstSlot][kernel_axis];
  if (joined * operands[kDstSlot].dims[axis] > kMaxDimension) return false;
  if (kernel_axis == kRowAxis && HasPerRowOperand(data)) return false;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const MatmulOperand& operand = operands[slot];
    const bool broadcasts =
        kernel_axis == kRowAxis ? slot == kWeiSlot : data.extents[slot][kernel_axis] == 1;
    if (broadcasts != (operand.dims[axis] == 1)) return false;
    if (broadcasts) continue;
    if (IsBlocked(operand.layout)) return false;
    if (joined > 1 && operand.strides[axis] != data.strides[slot][kernel_axis] * joined) {
      return false;
    }
  }
  return true;
}

// Fills in kernel extents and strides, working outwards from the rows.
void MergeBatchAxes(ProblemData& data, const MatmulOperands& operands) {
  GivenMatmul& given = data.Given<GivenMatmul>();
  const int batch_rank = given.shape.batch_rank;
  unsigned blocked_axes = 0;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const auto& [dims, layout, strides, span] = operands[slot];
    data.extents[slot] = {1, 1, 1, 1, dims[batch_rank], dims[batch_rank + 1]};
    data.strides[slot] = {0, 0, 0, 0, strides[batch_rank], strides[batch_rank + 1]};
    if (IsBlocked(layout)) blocked_axes |= BlockedAxes(layout);
  }
  // A block pads even an axis of size 1, which therefore has to stay.
  const bool may_merge = (blocked_axes & ((1U << batch_rank) - 1)) == 0;

  int kernel_axis = kRowAxis;
  for (int axis = batch_rank - 1; axis >= 0; --axis) {
    given.moved_to[axis] = kDroppedAxis;
    if (may_merge && operands[kDstSlot].dims[axis] == 1) continue;
    if (!may_merge || !CanJoin(data, operands, axis, kernel_axis)) --kernel_axis;
    given.moved_to[axis] = static_cast<int8_t>(kernel_axis);
    for (int slot = 0; slot < kSlotCount; ++slot) {
      if (operands[slot].dims[axis] == 1) continue;
      int64_t& extent = data.extents[slot][kernel_axis];
      if (extent == 1) data.strides[slot][kernel_axis] = operands[slot].strides[axis];
      extent *= operands[slot].dims[axis];
    }
  }

  // The stride of a single row or column is arbitrary: make it look row-major.
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Extents& extents = data.extents[slot];
    Extents& strides = data.strides[slot];
    if (extents[kColumnAxis] == 1) strides[kColumnAxis] = 1;
    if (extents[kRowAxis] == 1) strides[kRowAxis] = extents[kColumnAxis] * strides[kColumnAxis];
  }
}

UserTensor MatmulTensor(const ProblemData& data, int slot) {
  const GivenMatmul& given = data.Given<GivenMatmul>();
  const int batch_rank = given.shape.batch_rank;
  UserTensor tensor = {batch_rank + 2};
  FillMatmulDims(given.shape, slot, tensor.dims);
  const Extents& strides = given.shape.*kStrideMembers[slot];
  if (HasStrides(strides)) tensor.strides = &strides;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    tensor.natural[axis] = static_cast<int8_t>(kMaxRank - tensor.rank + axis);
    tensor.actual[axis] = axis < batch_rank ? given.moved_to[axis] : tensor.natural[axis];
  }
  return tensor;
}

Layout MatmulKernelLayout(const ProblemData& data, int slot, const MatmulOperand& operand) {
  if (operand.layout.is_any() || operand.layout == kRowMajorLayout) return operand.layout;
  const UserTensor tensor = MatmulTensor(data, slot);
  return CanonicalKernelLayout(operand.layout, tensor.dims, tensor.actual, data.extents[slot],
                               kRowMajorLayout);
}

// Strides take the place of a layout.
void KeepGivenMatmul(ProblemData& data, const MatmulShape& shape) {
  MatmulShape& given = data.Given<GivenMatmul>().shape;
  given = shape;
  data.traits.direction = Direction::kForward;
  if (!HasStrides(shape.src_strides) && !HasStrides(shape.wei_strides) &&
      !HasStrides(shape.dst_strides)) {
    return;
  }
  for (const auto strides : kStrideMembers) {
    std::fill((given.*strides).begin() + shape.batch_rank + 2, (given.*strides).end(), 0);
  }
  if (HasStrides(given.src_strides)) data.traits.src_layout = {};
  if (HasStrides(given.wei_strides)) data.traits.wei_layout = {};
  if (HasStrides(given.dst_strides)) data.traits.dst_layout = {};
}

Status FillMatmul(ProblemData& data, const MatmulShape& shape, const Traits& traits) {
  PLANREG_TRY(StartProblem(data, OperationKind::kMatmul, traits));
  NormalTraits& normal_traits = data.canonical.traits;
  if (normal_traits.direction != Direction::kForward) {
    return Error(StatusCode::kUnsupported, "matmul has no {} pass: transpose an operand instead",
                 ToString(traits.direction));
  }
  PLANREG_TRY(CheckMatmulShape(shape));
  KeepGivenMatmul(data, shape);
  for (int slot = 0; slot < kSlotCount; ++slot) FillMatmulDims(shape, slot, data.extents[slot]);
  PLANREG_TRY(CountElements(data));

  MatmulOperands operands;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Status status = ReadOperand(data, slot, operands[slot]);
    if (!status.ok()) return At(kSlotNames[slot], status);
  }
  MergeBatchAxes(data, operands);

  NormalMatmul& normal = data.Normal<NormalMatmul>();
  for (int i = 0; i < kMaxBatchRank; ++i) {
    normal.src_batch[i] = static_cast<int32_t>(data.extents[kSrcSlot][i]);
    normal.wei_batch[i] = static_cast<int32_t>(data.extents[kWeiSlot][i]);
  }
  normal.m = static_cast<int32_t>(data.extents[kDstSlot][kRowAxis]);
  normal.n = static_cast<int32_t>(shape.n);
  normal.k = static_cast<int32_t>(shape.k);
  size_t shape_size = sizeof(normal);
  for (int slot = 0; slot < kSlotCount; ++slot) {
    normal_traits.layouts[slot] = MatmulKernelLayout(data, slot, operands[slot]);
    if (operands[slot].span > data.elements[slot]) {
      data.spans[slot] = operands[slot].span;
      normal_traits.strided_slots |= 1U << slot;
      std::memcpy(&data.canonical.body[shape_size], &data.strides[slot], sizeof(Extents));
      shape_size += sizeof(Extents);
    }
  }

  const Extents& dst = data.extents[kDstSlot];
  data.product = {static_cast<double>(dst[0] * dst[1] * dst[2] * dst[3]),
                  static_cast<double>(normal.m), static_cast<double>(normal.n),
                  static_cast<double>(normal.k)};
  data.operation_count = 2 * data.elements[kDstSlot] * normal.k;
  data.channels = normal.n;
  return FinishProblem(data, shape_size);
}

Result<Problem> MatmulWithTraits(const ProblemData& data, const Traits& traits) {
  return Problem::Matmul(data.Given<GivenMatmul>().shape, traits);
}

std::vector<Dimension> MatmulDimensions(const ProblemData& data) {
  const MatmulShape& shape = data.Given<GivenMatmul>().shape;
  const int64_t batch = static_cast<int64_t>(data.elements[kDstSlot]) / (shape.m * shape.n);
  return {{"b", batch}, {"m", shape.m}, {"n", shape.n}, {"k", shape.k}};
}

constexpr VariableGroup kMatmulVariables[] = {
    {"b0 b1 b2 b3",
     [](const ProblemData& data, int i) { return static_cast<double>(data.extents[kDstSlot][i]); }},
    {"src_stride_b0 src_stride_b1 src_stride_b2 src_stride_b3 src_stride_row src_stride_col",
     ReadStride<kSrcSlot>},
    {"wei_stride_b0 wei_stride_b1 wei_stride_b2 wei_stride_b3 wei_stride_row wei_stride_col",
     ReadStride<kWeiSlot>},
    {"dst_stride_b0 dst_stride_b1 dst_stride_b2 dst_stride_b3 dst_stride_row dst_stride_col",
     ReadStride<kDstSlot>},
    {"src_blocked wei_blocked dst_blocked",
     [](const ProblemData& data, int slot) -> double {
       return IsBlocked(data.canonical.traits.layouts[slot]);
     }},
    {"src_strided wei_strided dst_strided",
     [](const ProblemData& data, int slot) -> double {
       return data.canonical.traits.strided_slots >> slot & 1;
     }},
};

}  // namespace

constinit const Operation kMatmulOperation = {.name = "matmul",
                                              .signature = "matmul",
                                              .options = "bia-dt bia-mask strides stag wtag dtag",
                                              .parse = ParseMatmul,
                                              .print = PrintMatmul,
                                              .with_traits = MatmulWithTraits,
                                              .dimensions = MatmulDimensions,
                                              .tensor = MatmulTensor,
                                              .merged_axes = {0b011111, 0b001111, 0b011111},
                                              .variables = kMatmulVariables,
                                              .is_product = true,
                                              .has_rows = true};

Extents MatmulDims(const MatmulShape& shape, int slot) {
  Extents dims;
  FillMatmulDims(shape, slot, dims);
  return dims;
}

}  // namespace internal

Result<Problem> Problem::Matmul(const MatmulShape& shape, const Traits& traits) {
  return ProblemAccess::Create(
      [&](internal::ProblemData& data) { return internal::FillMatmul(data, shape, traits); });
}

}  // namespace planreg
