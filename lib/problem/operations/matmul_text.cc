// Matmul's descriptor, "12x128x64:1x64x128", and its --strides.
#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/operations/matmul.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

Status ParseStrides(std::string_view text, const Traits& traits, MatmulShape& shape) {
  const std::vector<std::string_view> lists = SplitAt(text, ':');
  if (lists.size() != kSlotCount) return Invalid("expected src:wei:dst, where any may be empty");
  for (int slot = 0; slot < kSlotCount; ++slot) {
    if (lists[slot].empty()) continue;
    PLANREG_ASSIGN(const std::vector<int64_t> strides, ParseSizes(lists[slot]));
    if (std::ssize(strides) != shape.batch_rank + 2) {
      return Invalid("{} has {} dimensions, but {} strides", kSlotNames[slot], shape.batch_rank + 2,
                     strides.size());
    }
    if (!LayoutOf(traits, slot).is_any()) {
      return Invalid("{} cannot have both a tag and strides", kSlotNames[slot]);
    }
    std::copy(strides.begin(), strides.end(), (shape.*kStrideMembers[slot]).begin());
    // A batch stride of 0 is how frameworks broadcast an operand.
    auto& own = slot == kSrcSlot ? shape.src_batch : shape.wei_batch;
    const auto& other = slot == kSrcSlot ? shape.wei_batch : shape.src_batch;
    for (int axis = 0; axis < shape.batch_rank && slot != kDstSlot; ++axis) {
      if (strides[axis] == 0 && own[axis] == other[axis]) own[axis] = 1;
    }
  }
  return {};
}

std::string JoinMatmulSizes(const MatmulShape& shape, const Extents& sizes) {
  return JoinSizes(std::span(sizes).first(shape.batch_rank + 2));
}

}  // namespace

Result<Problem> ParseMatmul(const ShapeText& text, const Traits& traits) {
  std::string_view descriptor = text.descriptor;
  if (descriptor.ends_with('_')) descriptor.remove_suffix(1);
  const std::vector<std::string_view> lists = SplitAt(descriptor, ':');
  if (lists.size() < 2 || lists.size() > 3) {
    return Invalid("expected the sizes of src and wei, as in 128x64:64x32");
  }
  PLANREG_ASSIGN(const std::vector<int64_t> src, ParseSizes(lists[0]));
  PLANREG_ASSIGN(std::vector<int64_t> wei, ParseSizes(lists[1]));
  if (src.size() < 2) return Invalid("src needs at least two dimensions");
  if (src.size() > kMaxRank) {
    return Error(StatusCode::kUnsupported, "at most {} dimensions are supported", kMaxRank);
  }
  if (wei.size() > src.size()) return Invalid("wei has more dimensions than src");
  wei.resize(src.size(), 1);

  const int batch_rank = static_cast<int>(src.size()) - 2;
  MatmulShape shape = {
      .m = src[batch_rank], .n = wei.back(), .k = src.back(), .batch_rank = batch_rank};
  if (wei[batch_rank] != shape.k) {
    return Invalid("k differs: src has {} columns, and wei {} rows", shape.k, wei[batch_rank]);
  }
  std::copy_n(src.begin(), batch_rank, shape.src_batch.begin());
  std::copy_n(wei.begin(), batch_rank, shape.wei_batch.begin());
  if (lists.size() == 3) {
    PLANREG_ASSIGN(const std::vector<int64_t> dst, ParseSizes(lists[2]));
    const std::string expected = JoinMatmulSizes(shape, MatmulDims(shape, kDstSlot));
    if (JoinSizes(dst) != expected) return Invalid("dst must be {}", expected);
  }
  if (!text.strides.empty()) {
    PLANREG_TRY(At("--strides", ParseStrides(text.strides, traits, shape)));
  }
  return Problem::Matmul(shape, traits);
}

std::string PrintMatmul(const ProblemData& data) {
  const MatmulShape& shape = data.Given<GivenMatmul>().shape;
  std::array<std::string, kSlotCount> strides;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Extents& given = shape.*kStrideMembers[slot];
    if (HasStrides(given)) strides[slot] = JoinMatmulSizes(shape, given);
  }
  std::string text;
  if (strides != decltype(strides){}) {
    text = fmt::format("--strides={}:{}:{} ", strides[0], strides[1], strides[2]);
  }
  return text + JoinMatmulSizes(shape, MatmulDims(shape, kSrcSlot)) + ':' +
         JoinMatmulSizes(shape, MatmulDims(shape, kWeiSlot));
}

}  // namespace planreg::internal
