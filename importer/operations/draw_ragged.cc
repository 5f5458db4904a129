// Ragged draws. The kind of problem and the alignment of its sizes are drawn first and kept, so
// that the cap on work does not make any combination of them rare.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "importer/operations/bnorm/draw_batch_norm.h"
#include "importer/operations/draw.h"
#include "importer/operations/draw_form.h"
#include "lib/problem/normal.h"

namespace planreg::importer {
namespace {

class RaggedDraw {
 public:
  RaggedDraw(const Problem& like, internal::Random* random)
      : like_(like), form_(DrawFormOf(like)), random_(random) {
    const double grouped = form_.forbids_groups ? 0 : 1;
    channels_ =
        static_cast<Channels>(DrawIndex({46, 16, 14 * grouped, 19 * grouped, 5 * grouped}, random));
    window_ = static_cast<Window>(DrawIndex({22, 20, 10, 16, 32}, random));
    spatial_rank_ = 1 + DrawIndex({18, 64, 18}, random);
    alignment_ = random->OneOf({1, 1, 1, 1, 4, 4, 8, 16, 32, 32, 64});
    if (like.operation() == "reorder") reordered_ = DrawReorderSubject(like, random);
  }

  Result<Problem> Draw() {
    if (like_.operation() == "ip") return DrawInnerProduct();
    const bool is_matmul = like_.operation() == "matmul" || reordered_ == ReorderSubject::kMatrices;
    return is_matmul ? DrawMatmul() : DrawConv();
  }

 private:
  enum Channels { kDense, kFew, kGrouped, kDepthwise, kMultiplied };
  enum Window { kPointwise, kThree, kUsual, kUnstrided, kWild };

  // A single step, a few steps past a power of two up to `most`, or anything below that.
  int64_t DrawSize(int64_t most, int64_t step = 1) {
    const int64_t most_steps = std::max<int64_t>(most / step, 1);
    const int style = DrawIndex({1, 4, 5}, random_);
    if (style == 0) return step;
    if (style == 2) return step * random_->LogUniform(std::min<int64_t>(2, most_steps), most_steps);
    const int64_t tile =
        int64_t{1} << std::ilogb(random_->LogUniform(std::min<int64_t>(16, most), 2 * most - 1));
    return step * (tile / step + random_->OneOf({1, 1, 2, 3}));
  }

  ConvAxis DrawAxis(const ConvAxis& usual, int64_t most_outputs) {
    ConvAxis axis = usual;
    int64_t trailing = axis.padding - random_->Between(0, axis.stride - 1);
    if (window_ == kUnstrided || window_ == kWild) {
      axis.filter = random_->OneOf({1, 2, 3, 3, 4, 5});
      axis.stride = window_ == kWild ? random_->OneOf({1, 2, 2, 3, 4}) : 1;
      axis.dilation = random_->OneOf({0, 0, 0, 1, 2});
      const int64_t span = (axis.filter - 1) * (axis.dilation + 1) + 1;
      const auto padding = [&] {
        return random_->Chance(0.3) ? random_->Between(-2, span + 1)
                                    : random_->Between(0, span / 2);
      };
      axis.padding = padding();
      trailing = padding();
    }
    axis.output = random_->Chance(0.08) ? 1 : random_->Between(2, most_outputs);
    const int64_t reach =
        (axis.output - 1) * axis.stride + (axis.filter - 1) * (axis.dilation + 1) + 1;
    axis.input = std::max<int64_t>(reach - axis.padding - trailing, 1);
    return axis;
  }

  // The large filters that only a network's first layer has.
  ConvAxis DrawStemWindow() {
    using Pair = std::pair<int64_t, int64_t>;
    const auto [filter, stride] = random_->OneOf<Pair>({{4, 2}, {4, 4}, {7, 2}, {11, 4}, {16, 16}});
    return {.filter = filter, .stride = stride, .padding = random_->Between(0, (filter - 1) / 2)};
  }

  Result<Problem> DrawConv() {
    int64_t groups = 1;
    int64_t inputs = DrawSize(256, alignment_);
    int64_t outputs = DrawSize(256, alignment_);
    if (channels_ == kFew) inputs = random_->OneOf({1, 1, 2, 3, 3, 3, 4});
    if (channels_ == kGrouped) {
      groups = random_->Between(2, 5);
      inputs = DrawSize(32, alignment_);
      outputs = DrawSize(64, alignment_);
    } else if (channels_ == kDepthwise || channels_ == kMultiplied) {
      groups = std::max<int64_t>(inputs, 2);
      inputs = 1;
      outputs = channels_ == kDepthwise ? 1 : random_->Between(2, 4);
    }
    ConvAxis usual;
    if (window_ == kThree || window_ == kUsual) {
      usual.filter = window_ == kThree ? 3 : random_->OneOf({1, 2, 5, 5, 7});
      usual.stride = random_->OneOf({1, 1, 2});
      usual.padding = random_->Chance(0.75) ? (usual.filter - 1) / 2 : 0;
    }
    if (channels_ == kFew && window_ == kUsual && random_->Chance(0.7)) usual = DrawStemWindow();
    const int rank = form_.RankOr(spatial_rank_);
    ConvShape shape = {.batch = random_->Chance(0.1) ? DrawSize(32) : random_->Between(1, 3),
                       .in_channels = groups * inputs,
                       .out_channels = groups * outputs,
                       .groups = form_.GroupsField(groups),
                       .spatial_rank = rank};
    shape.width = DrawAxis(usual, rank == 1 ? 150 : rank == 2 ? random_->OneOf({9, 20, 40}) : 9);
    if (rank > 1) shape.height = DrawAxis(usual, rank == 2 ? 19 : 6);
    if (rank > 2) shape.depth = DrawAxis(usual, 5);
    return reordered_ ? ReorderLike(like_, *reordered_, shape) : ConvLike(like_, shape);
  }

  Result<Problem> DrawInnerProduct() {
    const int rank = form_.RankOr(random_->OneOf({0, 0, 0, 1, 2, 2, 3}));
    const auto side = [&](int axis) { return rank > axis ? random_->Between(1, 4) : 1; };
    return Problem::InnerProduct({DrawSize(256), DrawSize(256, alignment_),
                                  DrawSize(256, alignment_), rank, side(2), side(1), side(0)},
                                 like_.traits());
  }

  // Where the operand's layout is open, perhaps transposes it, pads its rows, or both.
  void DrawPlacement(const std::array<int64_t, kMaxRank - 2>& batch, int rank, int64_t rows,
                     int64_t columns, double transposed_share, Layout* layout, Extents* strides) {
    if (!layout->is_any()) return;
    const bool is_transposed = random_->Chance(transposed_share);
    if (random_->Chance(0.8)) {
      if (is_transposed) *layout = TransposedLayout(rank + 2);
      return;
    }
    const int64_t leading = (is_transposed ? rows : columns) + alignment_ * random_->Between(1, 3);
    (*strides)[rank] = is_transposed ? 1 : leading;
    (*strides)[rank + 1] = is_transposed ? leading : 1;
    int64_t stride = leading * ((is_transposed ? columns : rows) + random_->Between(0, 1));
    for (int axis = rank - 1; axis >= 0; stride *= batch[axis--]) (*strides)[axis] = stride;
  }

  Result<Problem> DrawMatmul() {
    const int rank = form_.RankOr(DrawIndex({45, 30, 17, 5, 3}, random_));
    MatmulShape shape = {.m = random_->Chance(0.2)
                                  ? random_->Between(1, 16)
                                  : DrawSize(256, random_->OneOf<int64_t>({1, alignment_})),
                         .n = DrawSize(256, alignment_),
                         .k = DrawSize(512, alignment_),
                         .batch_rank = rank};
    std::array<int64_t, kMaxRank - 2> dst_batch = {};
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t size = random_->Between(1, rank > 2 ? 3 : 4);
      const int broadcast = DrawIndex({6, 1, 2}, random_);
      dst_batch[axis] = size;
      shape.src_batch[axis] = broadcast == 1 ? 1 : size;
      shape.wei_batch[axis] = broadcast == 2 ? 1 : size;
    }
    if (reordered_) return ReorderLike(like_, shape);
    Traits traits = like_.traits();
    DrawPlacement(shape.src_batch, rank, shape.m, shape.k, 0.3, &traits.src_layout,
                  &shape.src_strides);
    DrawPlacement(shape.wei_batch, rank, shape.k, shape.n, 0.4, &traits.wei_layout,
                  &shape.wei_strides);
    DrawPlacement(dst_batch, rank, shape.m, shape.n, 0.05, &traits.dst_layout, &shape.dst_strides);
    return Problem::Matmul(shape, traits);
  }

  const Problem& like_;
  DrawForm form_;
  internal::Random* random_;
  Channels channels_ = kDense;
  Window window_ = kPointwise;
  int spatial_rank_ = 2;
  int64_t alignment_ = 1;  // Of the channels, or of n and k.
  std::optional<ReorderSubject> reordered_;
};

}  // namespace

Problem DrawRagged(const Problem& like, internal::Random* random) {
  if (internal::IsCustom(like)) return like;
  if (like.operation() == "bnorm") return DrawRaggedBatchNorm(like, random);
  constexpr DrawLimits kSmall = {.max_operations = 1.2e7, .max_bytes = 1.5e6};
  constexpr int kMostKinds = 32;
  constexpr int kAttemptsForAKind = 12;
  for (int kind = 0; kind < kMostKinds; ++kind) {
    RaggedDraw draw(like, random);
    for (int attempt = 0; attempt < kAttemptsForAKind; ++attempt) {
      const Result<Problem> problem = draw.Draw();
      if (problem.ok() && problem->OperationCount() <= kSmall.max_operations &&
          problem->ByteCount() <= kSmall.max_bytes) {
        return *problem;
      }
    }
  }
  return like;
}

}  // namespace planreg::importer
