// Realistic draws. Each picks a kind of layer and sizes for it, and then halves or doubles those
// sizes until the layer's work is near a target.
#include "importer/operations/draw.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <optional>

#include "importer/operations/bnorm/draw_batch_norm.h"
#include "importer/operations/draw_form.h"
#include "lib/problem/normal.h"

namespace planreg::importer {
namespace {

using internal::Random;

// A size that stays a multiple of `step`, and a power of two times `step` if it starts as one.
struct ScalableSize {
  int64_t step = 1;
  int64_t count = 1;
  int64_t most = 1;   // The greatest size that it may grow to.
  int64_t least = 1;  // It shrinks below this size only when nothing else can.

  int64_t size() const { return step * count; }
};

ScalableSize FixedSize(int64_t size) { return {size, 1, size}; }

ScalableSize DrawMultiple(int64_t step, int64_t least, int64_t most, bool doubles, Random* random) {
  int64_t count = random->LogUniform(std::max<int64_t>(least / step, 1), most / step);
  if (doubles) count = int64_t{1} << std::lround(std::log2(count));
  if (count * step > most) count /= 2;
  return {step, count, most, least};
}

ScalableSize DrawChannels(int64_t least, int64_t most, Random* random) {
  switch (DrawIndex({50, 38, 12}, random)) {
    case 0:
      return DrawMultiple(8, least, most, true, random);
    case 1:
      return DrawMultiple(random->OneOf({8, 16, 32, 32, 64}), least, most, false, random);
    default:
      return DrawMultiple(random->OneOf({1, 1, 2, 4}), least, most, false, random);
  }
}

ScalableSize DrawBatchSize(Random* random) {
  const int64_t most = random->OneOf({2, 32, 64, 256});
  return DrawMultiple(1, 1, most, random->Chance(0.8), random);
}

// Networks halve images of 7 * 2^n or 2^n pixels again and again; others end up with any size.
ScalableSize DrawImageSize(int64_t least, int64_t most, Random* random) {
  const int style = DrawIndex({4, 2, 4}, random);
  return DrawMultiple(style == 0 ? 7 : 1, least, most, style != 2, random);
}

class RealisticDraw {
 public:
  RealisticDraw(const Problem& like, const DrawLimits& limits, Random* random)
      : like_(like), limits_(limits), form_(DrawFormOf(like)), random_(random) {
    constexpr double kLeastOperations = 1e5;  // Any less, and only the launch takes time.
    const double decades = std::max(3.0, std::log10(limits.max_operations / kLeastOperations));
    const double spread = random->Chance(0.45) ? 2 : decades;
    target_load_ = std::pow(10, -spread * random->Uniform());
  }

  // The larger of its shares of the two limits.
  double LoadOf(const Problem& problem) const {
    return std::max(problem.OperationCount() / limits_.max_operations,
                    problem.ByteCount() / limits_.max_bytes);
  }

  Result<Problem> Draw() {
    const std::string_view operation = like_.operation();
    if (operation == "ip") return DrawInnerProduct();
    if (operation == "matmul") return DrawMatmul();
    if (operation != "reorder") return DrawConv(std::nullopt);
    const ReorderSubject subject = DrawReorderSubject(like_, random_);
    return subject == ReorderSubject::kMatrices ? DrawMatmul() : DrawConv(subject);
  }

 private:
  enum ConvKind { kPointwise, kDense, kDepthwise, kFirstLayer, kGrouped, kWholeImage, kOdd };

  // Scales the sizes, which `build` reads, until the load is at most the target and not far below.
  Result<Problem> Fit(std::initializer_list<ScalableSize*> sizes,
                      const std::function<Result<Problem>()>& build) {
    constexpr int kMostRounds = 12;
    for (int round = 0;; ++round) {
      Result<Problem> problem = build();
      if (!problem.ok() || round == kMostRounds) return problem;
      const double excess = LoadOf(*problem) / target_load_;
      // Growing only at first keeps it from swinging around the target.
      const bool grows = excess < 0.4 && round < 3;
      if (excess <= 1 && !grows) return problem;
      // One step changes the load by a factor of about 2 to 4.
      const int steps = std::max(1, static_cast<int>(std::abs(std::log2(excess)) * 0.7));
      bool changed = false;
      for (int i = 0; i < steps; ++i) changed |= grows ? GrowOne(sizes) : ShrinkOne(sizes);
      if (!changed) return problem;
    }
  }

  template <typename Predicate>
  ScalableSize* PickSize(std::initializer_list<ScalableSize*> sizes, Predicate may_pick) {
    ScalableSize* picked = nullptr;
    int64_t seen = 0;
    for (ScalableSize* size : sizes) {
      if (may_pick(*size) && random_->Between(0, seen++) == 0) picked = size;
    }
    return picked;
  }

  bool GrowOne(std::initializer_list<ScalableSize*> sizes) {
    ScalableSize* size = PickSize(sizes, [](auto& s) { return 2 * s.size() <= s.most; });
    if (size == nullptr) return false;
    const bool stays_even = (size->count & (size->count - 1)) == 0;
    size->count = 2 * size->count - (stays_even ? 0 : random_->Between(0, 1));
    return true;
  }

  bool ShrinkOne(std::initializer_list<ScalableSize*> sizes) {
    ScalableSize* size =
        PickSize(sizes, [](auto& s) { return s.count > 1 && s.size() >= 2 * s.least; });
    if (size == nullptr) size = PickSize(sizes, [](auto& s) { return s.count > 1; });
    if (size != nullptr) size->count = (size->count + 1) / 2;
    return size != nullptr;
  }

  // The filter, stride, dilation and padding of an axis.
  ConvAxis DrawWindow(ConvKind kind, int rank) {
    ConvAxis axis;
    const bool is_deconv = like_.operation() == "deconv";
    axis.stride = random_->Chance(is_deconv ? 0.6 : 0.2) ? 2 : 1;
    if (kind == kPointwise) {
      if (is_deconv) axis.filter = axis.stride;
      return axis;
    }
    if (kind == kFirstLayer) {
      axis.filter = random_->OneOf({3, 3, 3, 4, 5, 7, 7, 11, 16});
      axis.stride = axis.filter == 4    ? random_->OneOf({2, 4})
                    : axis.filter == 16 ? 16
                    : axis.filter > 7   ? 4
                                        : random_->OneOf({1, 2, 2});
    } else if (kind == kOdd) {
      axis.filter = random_->Between(1, 9);
      axis.stride = random_->OneOf({1, 1, 2, 3, 4});
    } else if (is_deconv && axis.stride == 2) {
      axis.filter = random_->OneOf({3, 4});
    } else {
      const double wide_share = rank == 1 ? 0.6 : kind == kDepthwise ? 0.3 : 0.12;
      axis.filter = random_->Chance(wide_share) ? random_->OneOf({5, 5, rank == 3 ? 5 : 7}) : 3;
      if (axis.stride == 1 && random_->Chance(0.08)) axis.dilation = random_->OneOf({1, 1, 3, 5});
    }
    if (axis.filter != axis.stride && random_->Chance(0.88)) {
      axis.padding = (axis.filter - 1) * (axis.dilation + 1) / 2;
    }
    return axis;
  }

  // A padded axis divides its size by the stride; an unpadded one also loses its border.
  static ConvAxis WithOutput(ConvAxis axis, int64_t output) {
    const int64_t span = (axis.filter - 1) * (axis.dilation + 1) + 1;
    axis.output = output;
    axis.input =
        (output - 1) * axis.stride + (axis.padding > 0 ? axis.stride : std::max(span, axis.stride));
    return axis;
  }

  Result<Problem> DrawConv(std::optional<ReorderSubject> reordered) {
    const double grouped = form_.forbids_groups ? 0 : 1;
    const auto kind =
        static_cast<ConvKind>(DrawIndex({30, 30, 15 * grouped, 10, 7 * grouped, 4, 4}, random_));
    const int rank = form_.RankOr(1 + DrawIndex({7, 86, 7}, random_));
    const int64_t most_pixels = rank == 1 ? 4096 : rank == 2 ? 320 : 64;
    ScalableSize batch = DrawBatchSize(random_);
    ScalableSize image = DrawImageSize(kind == kFirstLayer ? 14 : 5, most_pixels, random_);
    ScalableSize groups = FixedSize(1);
    ScalableSize inputs = DrawChannels(16, kind == kDense ? 1024 : 2560, random_);
    // A layer seldom changes the number of channels by more than a factor of a few.
    ScalableSize outputs = DrawChannels(std::max<int64_t>(inputs.size() / 6, 16),
                                        std::clamp<int64_t>(inputs.size() * 6, 64, 2560), random_);
    bool keeps_channels = kind == kDense && random_->Chance(0.5);
    ConvAxis height = DrawWindow(kind, rank);
    if (kind == kDepthwise) {
      groups = DrawChannels(16, 1536, random_);
      inputs = FixedSize(1);
      outputs = FixedSize(random_->Chance(0.05) ? 2 : 1);
    } else if (kind == kGrouped) {
      groups = DrawMultiple(2, 2, 64, random_->Chance(0.8), random_);
      inputs = DrawMultiple(4, 4, 128, random_->Chance(0.7), random_);
      outputs = DrawMultiple(4, 4, 128, random_->Chance(0.7), random_);
      keeps_channels = random_->Chance(0.7);
    } else if (kind == kFirstLayer) {
      inputs = FixedSize(random_->OneOf({1, 3, 3, 3, 3, 4}));
      outputs = DrawChannels(16, height.stride > 4 ? 1024 : 128, random_);
    } else if (kind == kWholeImage) {
      height = {.filter = random_->OneOf({1, 1, 1, 3, 4, 7})};
      image = FixedSize(1);
    }
    ConvAxis width = height;
    if (kind == kOdd) width = DrawWindow(kind, rank);
    // Some filters are factored into a row and a column.
    if (kind == kDense && rank > 1 && height.stride == 1 && random_->Chance(0.07)) {
      (random_->Chance(0.5) ? height : width) = {};
    }
    const double aspect = random_->Chance(0.15) && kind != kWholeImage ? 1 + random_->Uniform() : 1;
    const int64_t depth_divisor = random_->OneOf({1, 1, 2, 4});

    return Fit({&batch, &image, &groups, &inputs, &outputs}, [&] {
      ConvShape shape = {.batch = batch.size(),
                         .in_channels = groups.size() * inputs.size(),
                         .out_channels = groups.size() * (keeps_channels ? inputs : outputs).size(),
                         .groups = form_.GroupsField(groups.size()),
                         .spatial_rank = rank};
      shape.width = WithOutput(width, std::llround(aspect * image.size()));
      if (rank > 1) shape.height = WithOutput(height, image.size());
      if (rank > 2) shape.depth = WithOutput(height, (image.size() - 1) / depth_divisor + 1);
      return reordered ? ReorderLike(like_, *reordered, shape) : ConvLike(like_, shape);
    });
  }

  Result<Problem> DrawInnerProduct() {
    const int rank = form_.RankOr(DrawIndex({80, 2, 16, 2}, random_));
    const int64_t side = random_->Between(1, 7);
    ScalableSize batch =
        random_->Chance(0.7) ? DrawBatchSize(random_) : DrawChannels(64, 8192, random_);
    ScalableSize inputs = DrawChannels(16, rank == 0 ? 8192 : 1024, random_);
    ScalableSize outputs = DrawChannels(8, 8192, random_);
    return Fit({&batch, &inputs, &outputs}, [&] {
      return Problem::InnerProduct({batch.size(), inputs.size(), outputs.size(), rank,
                                    rank > 2 ? side : 1, rank > 1 ? side : 1, rank > 0 ? side : 1},
                                   like_.traits());
    });
  }

  Result<Problem> DrawMatmul() {
    enum Kind { kLarge, kScores, kMixing, kFewRows, kRagged };
    const double batched = form_.fixed_rank == 0 ? 0 : 1;
    const int kind = DrawIndex({40, 13 * batched, 12 * batched, 20, 15}, random_);
    const bool is_attention = kind == kScores || kind == kMixing;
    const int rank = form_.RankOr(is_attention ? random_->OneOf({1, 2}) : random_->Chance(0.15));
    ScalableSize m = DrawChannels(32, is_attention ? 4096 : 32768, random_);
    ScalableSize n = DrawChannels(64, 16384, random_);
    ScalableSize k = DrawChannels(64, 16384, random_);
    if (is_attention)
      (kind == kScores ? k : n) = FixedSize(random_->OneOf({32, 64, 64, 80, 96, 128}));
    if (kind == kFewRows) m = FixedSize(random_->Chance(0.4) ? 1 : random_->Between(2, 16));
    if (kind == kRagged) {
      for (ScalableSize* size : {&m, &n, &k}) *size = DrawMultiple(1, 4, 4096, false, random_);
    }
    // The tokens of self-attention attend to each other; in decoding, one attends to them all.
    const bool is_decoding = is_attention && random_->Chance(0.15);
    if (is_decoding) m = FixedSize(1);
    const ScalableSize& columns = kind == kScores && !is_decoding ? m : n;
    const ScalableSize& depth = kind == kMixing && !is_decoding ? m : k;
    ScalableSize batch = rank > 0 ? DrawBatchSize(random_) : FixedSize(1);
    const int64_t heads = is_attention ? random_->OneOf({4, 8, 12, 16, 20, 32}) : 1;
    const bool shares_weights = !is_attention && random_->Chance(0.6);

    Traits traits = like_.traits();
    if (traits.src_layout.is_any() && random_->Chance(0.12))
      traits.src_layout = TransposedLayout(rank + 2);
    if (traits.wei_layout.is_any() && random_->Chance(kind == kScores ? 0.6 : 0.3)) {
      traits.wei_layout = TransposedLayout(rank + 2);
    }
    return Fit({&batch, &m, &n, &k}, [&] {
      MatmulShape shape = {
          .m = m.size(), .n = columns.size(), .k = depth.size(), .batch_rank = rank};
      if (rank > 0) {
        shape.src_batch[0] = batch.size();
        shape.src_batch[rank - 1] *= heads;
        if (!shares_weights) shape.wei_batch = shape.src_batch;
      }
      return like_.operation() == "matmul" ? Problem::Matmul(shape, traits)
                                           : ReorderLike(like_, shape);
    });
  }

  const Problem& like_;
  DrawLimits limits_;
  DrawForm form_;
  Random* random_;
  double target_load_ = 1;
};

}  // namespace

Problem DrawRealistic(const Problem& like, const DrawLimits& limits, Random* random) {
  if (internal::IsCustom(like)) return like;
  if (like.operation() == "bnorm") return DrawRealisticBatchNorm(like, limits, random);
  constexpr int kMostAttempts = 32;
  RealisticDraw draw(like, limits, random);
  std::optional<Problem> lightest;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Result<Problem> problem = draw.Draw();
    if (!problem.ok()) continue;
    if (draw.LoadOf(*problem) <= 1) return *problem;
    if (!lightest || draw.LoadOf(*problem) < draw.LoadOf(*lightest)) lightest = *problem;
  }
  return lightest.value_or(like);
}

}  // namespace planreg::importer
