#include <algorithm>
#include <array>

#include "importer/operations/draws/draws.h"
#include "importer/operations/onednn.h"
#include "importer/operations/operation.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

Result<Problem> RealisticMatmul(RealisticDraw& draw) {
  return DrawRealisticMatmul(draw,
                             [](const Problem&, const MatmulShape& shape, const Traits& traits) {
                               return Problem::Matmul(shape, traits);
                             });
}

// Where the operand's layout is open, perhaps transposes it, pads its rows, or both.
void DrawPlacement(const RaggedDraw& draw, const std::array<int64_t, kMaxRank - 2>& batch, int rank,
                   int64_t rows, int64_t columns, double transposed_share, Layout* layout,
                   Extents* strides) {
  if (!layout->is_any()) return;
  const bool is_transposed = draw.random->Chance(transposed_share);
  if (draw.random->Chance(0.8)) {
    if (is_transposed) *layout = TransposedLayout(rank + 2);
    return;
  }
  const int64_t leading =
      (is_transposed ? rows : columns) + draw.alignment * draw.random->Between(1, 3);
  (*strides)[rank] = is_transposed ? 1 : leading;
  (*strides)[rank + 1] = is_transposed ? leading : 1;
  int64_t stride = leading * ((is_transposed ? columns : rows) + draw.random->Between(0, 1));
  for (int axis = rank - 1; axis >= 0; stride *= batch[axis--]) (*strides)[axis] = stride;
}

Result<Problem> RaggedMatmul(RaggedDraw& draw) {
  MatmulShape shape = DrawRaggedMatmul(draw);
  const int rank = shape.batch_rank;
  std::array<int64_t, kMaxRank - 2> dst_batch = {};
  for (int i = 0; i < rank; ++i) dst_batch[i] = std::max(shape.src_batch[i], shape.wei_batch[i]);
  Traits traits = draw.like.traits();
  DrawPlacement(draw, shape.src_batch, rank, shape.m, shape.k, 0.3, &traits.src_layout,
                &shape.src_strides);
  DrawPlacement(draw, shape.wei_batch, rank, shape.k, shape.n, 0.4, &traits.wei_layout,
                &shape.wei_strides);
  DrawPlacement(draw, dst_batch, rank, shape.m, shape.n, 0.05, &traits.dst_layout,
                &shape.dst_strides);
  return Problem::Matmul(shape, traits);
}

std::vector<Product> MatmulProducts(const Problem& problem) {
  return {{"dst", "src", "wei", kSumLength.read(problem)}};
}

Status MatmulSums(const Problem& /*problem*/, const HostTensor& src, const HostTensor& wei,
                  HostTensor* dst) {
  const int rank = static_cast<int>(dst->dims.size());
  const GemmGeometry gemm = {dst->dims[rank - 2], dst->dims[rank - 1], src.dims[rank - 1]};
  // Which of an operand's matrices serves this one of dst.
  const auto matrix_of = [&](const HostTensor& operand, int64_t batch) {
    int64_t matrix = 0;
    for (int64_t axis = rank - 3, stride = 1; axis >= 0; stride *= operand.dims[axis--]) {
      matrix += batch % dst->dims[axis] % operand.dims[axis] * stride;
      batch /= dst->dims[axis];
    }
    return &operand.values[matrix * operand.dims[rank - 2] * operand.dims[rank - 1]];
  };
  for (int64_t batch = 0; batch * gemm.m * gemm.n < std::ssize(dst->values); ++batch) {
    PLANREG_TRY(OneDnnMultiply(gemm, matrix_of(src, batch), matrix_of(wei, batch),
                               &dst->values[batch * gemm.m * gemm.n]));
  }
  return {};
}

}  // namespace

Result<Problem> DrawRealisticMatmul(const RealisticDraw& draw, MatmulMaker make) {
  internal::Random* random = draw.random;
  enum Kind { kLarge, kScores, kMixing, kFewRows, kRagged, kLanguageModel };
  const double batched = draw.form.fixed_rank == 0 ? 0 : 1;
  const int kind = DrawIndex({32, 10 * batched, 10 * batched, 14, 12, 22}, random);
  const bool is_attention = kind == kScores || kind == kMixing;
  const int rank = draw.form.RankOr(is_attention ? random->OneOf({1, 2}) : random->Chance(0.15));
  ScalableSize m = DrawChannels(32, is_attention ? 4096 : 32768, random);
  ScalableSize n = DrawChannels(64, 16384, random);
  ScalableSize k = DrawChannels(64, 16384, random);
  if (is_attention) (kind == kScores ? k : n) = FixedSize(random->OneOf({32, 64, 64, 80, 96, 128}));
  if (kind == kFewRows) m = FixedSize(random->Chance(0.4) ? 1 : random->Between(2, 16));
  if (kind == kRagged) {
    for (ScalableSize* size : {&m, &n, &k}) *size = DrawMultiple(1, 4, 4096, false, random);
  }
  if (kind == kLanguageModel) {
    m = FixedSize(random->LogUniform(1, 1024));
    for (ScalableSize* size : {&n, &k}) *size = DrawMultiple(128, 768, 20480, false, random);
    // The last layer scores a vocabulary, of any size.
    if (random->Chance(0.15))
      n = DrawMultiple(random->OneOf({1, 8, 128}), 20480, 262144, false, random);
  }
  // The tokens of self-attention attend to each other; in decoding, one attends to them all.
  const bool is_decoding = is_attention && random->Chance(0.15);
  if (is_decoding) m = FixedSize(1);
  const ScalableSize& columns = kind == kScores && !is_decoding ? m : n;
  const ScalableSize& depth = kind == kMixing && !is_decoding ? m : k;
  ScalableSize batch = rank > 0 ? DrawBatchSize(random) : FixedSize(1);
  const int64_t heads = is_attention ? random->OneOf({4, 8, 12, 16, 20, 32}) : 1;
  const bool shares_weights = !is_attention && random->Chance(0.6);

  Traits traits = draw.like.traits();
  if (traits.src_layout.is_any() && random->Chance(0.12))
    traits.src_layout = TransposedLayout(rank + 2);
  const bool is_often_transposed = kind == kScores || kind == kLanguageModel;
  if (traits.wei_layout.is_any() && random->Chance(is_often_transposed ? 0.7 : 0.45)) {
    traits.wei_layout = TransposedLayout(rank + 2);
  }
  return draw.Fit({&batch, &m, &n, &k}, [&] {
    MatmulShape shape = {.m = m.size(), .n = columns.size(), .k = depth.size(), .batch_rank = rank};
    if (rank > 0) {
      shape.src_batch[0] = batch.size();
      shape.src_batch[rank - 1] *= heads;
      if (!shares_weights) shape.wei_batch = shape.src_batch;
    }
    return make(draw.like, shape, traits);
  });
}

MatmulShape DrawRaggedMatmul(const RaggedDraw& draw) {
  internal::Random* random = draw.random;
  const int rank = draw.form.RankOr(DrawIndex({45, 30, 17, 5, 3}, random));
  MatmulShape shape = {.m = random->Chance(0.2)
                                ? random->Between(1, 16)
                                : draw.Size(256, random->OneOf<int64_t>({1, draw.alignment})),
                       .n = draw.Size(256, draw.alignment),
                       .k = draw.Size(512, draw.alignment),
                       .batch_rank = rank};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = random->Between(1, rank > 2 ? 3 : 4);
    const int broadcast = DrawIndex({6, 1, 2}, random);
    shape.src_batch[axis] = broadcast == 1 ? 1 : size;
    shape.wei_batch[axis] = broadcast == 2 ? 1 : size;
  }
  return shape;
}

constinit const OperationTools kMatmulTools =
    SummingProducts({.name = "matmul",
                     .example = "16x16:16x16",
                     .draw_realistic = RealisticBy<RealisticMatmul>,
                     .draw_ragged = RaggedBy<RaggedMatmul>,
                     .products = MatmulProducts,
                     .sums = MatmulSums});

}  // namespace planreg::importer
