// Seeded properties. The main one: a problem and its normalised form multiply and add the very same
// elements of memory.
#include <algorithm>
#include <vector>

#include "lib/base/random.h"
#include "lib/problem/layout.h"
#include "lib/problem/tensors.h"
#include "tests/lib/problem/support.h"

namespace planreg::testing {
namespace {

using internal::Random;
using Products = std::vector<std::array<int64_t, 3>>;  // Offsets in src, wei and dst.

// Where the element at `index` lies, in elements from the start of the buffer.
int64_t ElementOffset(Layout layout, Extents extents, Extents index) {
  const internal::LayoutParts parts = internal::DecodeLayout(layout);
  int64_t offset = 0;
  int64_t stride = 1;
  for (int i = parts.block_count - 1; i >= 0; --i) {
    const auto [axis, size] = parts.blocks[i];
    offset += index[axis] % size * stride;
    index[axis] /= size;
    extents[axis] = (extents[axis] + size - 1) / size;
    stride *= size;
  }
  for (int i = parts.rank - 1; i >= 0; --i) {
    offset += index[parts.order[i]] * stride;
    stride *= extents[parts.order[i]];
  }
  return offset;
}

template <typename Visit>
void ForEachIndex(const std::vector<int64_t>& sizes, Visit visit) {
  std::vector<int64_t> index(sizes.size());
  for (size_t axis = 0; axis < sizes.size();) {
    visit(index);
    for (axis = 0; axis < sizes.size() && ++index[axis] == sizes[axis]; ++axis) index[axis] = 0;
  }
}

Layout RandomOrder(Random& random, int rank, int blockable_from, int blockable_to) {
  internal::LayoutParts parts = {rank, {0, 1, 2, 3, 4, 5}};
  for (int swaps = random.Between(0, 3); swaps > 0; --swaps) {
    std::swap(parts.order[random.Between(0, rank - 1)], parts.order[random.Between(0, rank - 1)]);
  }
  while (parts.block_count < internal::kMaxBlocks && random.Chance(0.25)) {
    parts.blocks[parts.block_count++] = {
        static_cast<int>(random.Between(blockable_from, blockable_to)), random.OneOf({1, 2, 2, 3})};
  }
  return internal::EncodeLayout(parts);
}

Layout RandomTag(Random& random, int rank) {
  if (random.Chance(0.5)) return RandomOrder(random, rank, 0, rank - 1);
  return random.OneOf({Layout(), Layout::Plain(), Layout::ChannelsLast()});
}

Traits RandomTraits(Random& random, bool is_matmul) {
  using enum Granularity;
  const auto type = [&] { return static_cast<DataType>(random.LogUniform(1, 13)); };
  const auto constant = [&] { return random.OneOf({0.0F, 1.0F, -0.1F, 3e20F, 1e-30F}); };
  const auto operand = [&] {
    return random.OneOf({kCommon, kPerChannel, kPerTensor, is_matmul ? kPerRow : kCommon,
                         is_matmul ? kPerMatrix : kCommon});
  };
  Traits traits = {static_cast<Direction>(random.Between(0, is_matmul ? 1 : 3)), type(), type(),
                   type(), random.Chance(0.5) ? type() : DataType::kNone};
  if (is_matmul) traits.bias_granularity = operand();
  traits.math_mode = static_cast<MathMode>(random.Between(0, 4));
  traits.deterministic = random.Chance(0.5);
  if (traits.direction > Direction::kForwardTraining || random.Chance(0.5)) return traits;
  traits.src_scale = {random.OneOf({kNone, kCommon}), constant()};
  traits.wei_scale = {random.OneOf({kNone, kCommon, kPerChannel}), constant()};
  traits.dst_scale = {random.OneOf({kNone, kCommon, kPerChannel}), 0.3F};
  traits.src_zero_point = {random.OneOf({kNone, kCommon}), INT32_MIN};
  traits.dst_zero_point = {random.OneOf({kNone, kCommon, kPerChannel}), 7};
  for (PostOp& op : traits.post_ops) {
    op = {static_cast<PostOpKind>(random.Between(0, 8)),
          type(),
          operand(),
          constant(),
          constant(),
          constant()};
  }
  return traits;
}

Result<Problem> RandomConv(Random& random) {
  ConvShape shape = {.batch = random.Between(1, 2), .groups = random.Between(0, 2)};
  shape.in_channels = std::max<int64_t>(shape.groups, 1) * random.Between(1, 2);
  shape.out_channels = std::max<int64_t>(shape.groups, 1) * random.Between(1, 3);
  shape.spatial_rank = static_cast<int>(random.Between(1, 3));
  const bool is_pointwise = random.Chance(0.35);
  for (ConvAxis* axis : {&shape.depth, &shape.height, &shape.width}) {
    if (random.Chance(0.25)) continue;
    axis->input = random.Between(1, 3);
    if (is_pointwise && random.Chance(0.9)) continue;
    *axis = {random.Between(1, 4),  random.Between(1, 2), random.Between(1, 2),
             random.Between(-1, 1), random.Between(0, 1), random.Between(0, 3)};
  }
  const bool is_inner_product = random.Chance(0.2);
  if (is_inner_product) shape.spatial_rank = static_cast<int>(random.Between(0, 3));
  const int rank = shape.spatial_rank + 2;
  Traits traits = RandomTraits(random, false);
  traits.src_layout = RandomTag(random, rank);
  traits.wei_layout = RandomTag(random, rank + (shape.groups > 0 && !is_inner_product ? 1 : 0));
  traits.dst_layout = RandomTag(random, is_inner_product ? 2 : rank);
  if (is_inner_product) {
    return Problem::InnerProduct({shape.batch, shape.in_channels, shape.out_channels, rank - 2,
                                  shape.depth.input, shape.height.input, shape.width.input},
                                 traits);
  }
  return random.Chance(0.5) ? Problem::Conv(shape, traits) : Problem::Deconv(shape, traits);
}

Problem RandomMatmul(Random& random) {
  MatmulShape shape = {random.Between(1, 3), random.Between(1, 3), random.Between(1, 3),
                       static_cast<int>(random.Between(0, 4))};
  for (int i = 0; i < shape.batch_rank; ++i) {
    const int64_t size = random.Between(1, 3);
    shape.src_batch[i] = random.Chance(0.8) ? size : 1;
    shape.wei_batch[i] = random.Chance(0.5) ? size : 1;
  }
  const int rank = shape.batch_rank + 2;
  const internal::TensorList tensors = internal::TensorsOf(Value(Problem::Matmul(shape, {})));
  const std::array strides = {&shape.src_strides, &shape.wei_strides, &shape.dst_strides};
  for (int slot = 0; slot < 3; ++slot) {
    if (random.Chance(0.75)) continue;
    Extents padded = tensors.items[slot].dims;
    padded[random.Between(0, rank - 1)] += random.Between(0, 2);
    *strides[slot] = internal::DenseStrides(RandomOrder(random, rank, 0, 0), padded);
  }
  Traits traits = RandomTraits(random, true);
  for (Layout* layout : {&traits.src_layout, &traits.wei_layout, &traits.dst_layout}) {
    *layout = RandomTag(random, rank);
  }
  return Value(Problem::Matmul(shape, traits));
}

// One buffer, addressed as its user would and as a kernel would.
struct TwoViews {
  TwoViews(const Problem& problem, const internal::TensorInfo& info, Random& random)
      : tensor(info),
        extents(internal::KernelExtents(problem, info.slot)),
        kernel(internal::KernelLayout(problem, info.slot)) {
    if (kernel.is_any()) {
      // Matmul's stride variables assume row-major for an open layout.
      kernel = problem.operation() == "matmul" ? internal::kRowMajorLayout
                                               : RandomOrder(random, kMaxRank, 1, 1);
    }
    user = Value(
        internal::ResolveLayout(internal::UserLayout(problem, info.slot, kernel), tensor.rank));
    if (tensor.strides == Extents{}) {
      internal::TensorInfo one_byte_each = tensor;
      one_byte_each.type = DataType::kU8;
      REQUIRE(static_cast<int64_t>(internal::TensorBytes(problem, one_byte_each, kernel)) ==
              internal::PaddedElements(user, tensor.dims));
    }
  }

  int64_t UserOffset(const Extents& index) const {
    if (tensor.strides == Extents{}) return ElementOffset(user, tensor.dims, index);
    int64_t offset = 0;
    for (int i = 0; i < tensor.rank; ++i) offset += index[i] * tensor.strides[i];
    return offset;
  }

  internal::TensorInfo tensor;
  Extents extents;
  Layout kernel;
  Layout user;
};

// In the user's order: src, wei, dst.
std::vector<TwoViews> ViewsOf(const Problem& problem, Random& random) {
  std::vector<TwoViews> views;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(problem)) {
    const std::string_view name = tensor.kernel_name;
    if (name == "src" || name == "wei" || name == "dst")
      views.emplace_back(problem, tensor, random);
  }
  return views;
}

// Visits each multiply-add with its indexes over kernel axes. `size` gives a dimension by name.
template <typename Size, typename Visit>
void ForEachConvProduct(bool is_deconv, Size size, Visit visit) {
  const int64_t icg = size("ic") / size("g");
  const int64_t ocg = size("oc") / size("g");
  const auto axes = [&](char key) {
    return std::array{size(std::string{key, 'd'}), size(std::string{key, 'h'}),
                      size(std::string{key, 'w'})};
  };
  const auto few = axes(is_deconv ? 'i' : 'o');
  const auto many = axes(is_deconv ? 'o' : 'i');
  const auto k = axes('k');
  const auto s = axes('s');
  const auto d = axes('d');
  const auto p = axes('p');
  ForEachIndex({size("mb"), size("g"), ocg, icg, few[0], few[1], few[2], k[0], k[1], k[2]},
               [&](const std::vector<int64_t>& at) {
                 Extents src = {at[0], at[1] * icg + at[3]};
                 Extents dst = {at[0], at[1] * ocg + at[2]};
                 for (int i = 0; i < 3; ++i) {
                   const int64_t reached = at[4 + i] * s[i] + at[7 + i] * (d[i] + 1) - p[i];
                   if (reached < 0 || reached >= many[i]) return;
                   (is_deconv ? src : dst)[2 + i] = at[4 + i];
                   (is_deconv ? dst : src)[2 + i] = reached;
                 }
                 visit(src, Extents{at[1], at[2], at[3], at[7], at[8], at[9]}, dst);
               });
}

Products UserConvProducts(const Problem& problem, const std::vector<TwoViews>& views) {
  std::map<std::string, int64_t> sizes = DimensionsOf(problem);
  if (problem.operation() == "ip") {
    sizes["g"] = 1;
    for (const char axis : {'d', 'h', 'w'}) {
      sizes[{'k', axis}] = sizes[{'i', axis}];
      sizes[{'o', axis}] = sizes[{'s', axis}] = 1;
    }
  }
  const int spatial_rank = views[0].tensor.rank - 2;
  // Drops the axes that the user's tensor lacks.
  const auto offset = [&](const TwoViews& view, const Extents& index, int spatial_from) {
    const int own_spatial = view.tensor.rank == 2 ? 0 : spatial_rank;
    const int leading = view.tensor.rank - own_spatial;
    Extents user = {};
    std::copy_n(index.begin() + spatial_from - leading, leading, user.begin());
    std::copy_n(index.begin() + spatial_from + 3 - own_spatial, own_spatial,
                user.begin() + leading);
    return view.UserOffset(user);
  };
  Products products;
  ForEachConvProduct(
      problem.operation() == "deconv", [&](const std::string& name) { return sizes[name]; },
      [&](const Extents& src, const Extents& wei, const Extents& dst) {
        products.push_back(
            {offset(views[0], src, 2), offset(views[1], wei, 3), offset(views[2], dst, 2)});
      });
  return products;
}

Products KernelConvProducts(const Problem& problem, const std::vector<TwoViews>& views) {
  Products products;
  ForEachConvProduct(
      false, [&](const std::string& name) { return static_cast<int64_t>(Read(problem, name)); },
      [&](const Extents& src, const Extents& wei, const Extents& dst) {
        const std::array indexes = {src, wei, dst};
        auto& offsets = products.emplace_back();
        for (int i = 0; i < 3; ++i) {
          offsets[i] = ElementOffset(views[i].kernel, views[i].extents,
                                     indexes[static_cast<int>(views[i].tensor.slot)]);
        }
      });
  return products;
}

// `dims` has each tensor's sizes, and `offset` takes a slot and an index.
template <typename Offset>
Products MatmulProducts(int rank, const std::array<Extents, 3>& dims, Offset offset) {
  std::vector<int64_t> sizes(dims[2].begin(), dims[2].begin() + rank);
  sizes.push_back(dims[0][rank - 1]);
  Products products;
  ForEachIndex(sizes, [&](const std::vector<int64_t>& at) {
    auto& offsets = products.emplace_back();
    for (int slot = 0; slot < 3; ++slot) {
      Extents index = {};
      for (int i = 0; i < rank; ++i) index[i] = at[i] % dims[slot][i];
      if (slot < 2) index[rank - 1 - slot] = at[rank];
      offsets[slot] = offset(slot, index);
    }
  });
  return products;
}

bool SameProducts(Products a, Products b) {
  std::sort(a.begin(), a.end());
  std::sort(b.begin(), b.end());
  return a == b;
}

void RequireRoundTrip(const Problem& problem) {
  const Problem again = Parsed(problem.ToString());
  REQUIRE(again.ToString() == problem.ToString());
  REQUIRE(again.SameKey(problem));
  REQUIRE(DimensionsOf(again) == DimensionsOf(problem));
  REQUIRE(again.traits().deterministic == problem.traits().deterministic);
  for (int i = 0; i < kMaxPostOps; ++i) {
    const PostOp& a = again.traits().post_ops[i];
    const PostOp& b = problem.traits().post_ops[i];
    REQUIRE((a.alpha == b.alpha && a.beta == b.beta && a.scale == b.scale));
  }
  REQUIRE(Value(internal::WithTraits(problem, problem.traits())).SameKey(problem));
}

TEST_CASE("normalised convolutions touch the same elements, and print what reads back") {
  Random random(1);
  for (int valid = 0; valid < 1500;) {
    const Result<Problem> problem = RandomConv(random);
    if (!problem.ok()) {
      REQUIRE(problem.status().message().find("comes out as") != std::string::npos);
      continue;
    }
    ++valid;
    CAPTURE(problem->ToString());
    RequireRoundTrip(*problem);
    const std::vector<TwoViews> views = ViewsOf(*problem, random);
    REQUIRE(SameProducts(UserConvProducts(*problem, views), KernelConvProducts(*problem, views)));
  }
}

TEST_CASE("normalised matmuls touch the same elements, and print what reads back") {
  Random random(2);
  for (int round = 0; round < 1500; ++round) {
    const Problem problem = RandomMatmul(random);
    CAPTURE(problem.ToString());
    RequireRoundTrip(problem);
    const std::vector<TwoViews> views = ViewsOf(problem, random);
    const Products expected = MatmulProducts(
        views[0].tensor.rank, {views[0].tensor.dims, views[1].tensor.dims, views[2].tensor.dims},
        [&](int slot, const Extents& index) { return views[slot].UserOffset(index); });

    std::array<Extents, 3> strides = {};
    for (int slot = 0; slot < 3; ++slot) {
      int axis = 0;
      for (const char* name : {"b0", "b1", "b2", "b3", "row", "col"}) {
        strides[slot][axis++] = static_cast<int64_t>(
            Read(problem, std::string(views[slot].tensor.name) + "_stride_" + name));
      }
    }
    for (const bool prefers_strides : {false, true}) {
      const auto offset = [&](int slot, const Extents& index) {
        const TwoViews& view = views[slot];
        if (prefers_strides ? internal::IsBlocked(view.kernel)
                            : !internal::IsStrided(problem, view.tensor.slot)) {
          return ElementOffset(view.kernel, view.extents, index);
        }
        int64_t sum = 0;
        for (int i = 0; i < kMaxRank; ++i) sum += index[i] * strides[slot][i];
        return sum;
      };
      REQUIRE(SameProducts(
          expected, MatmulProducts(kMaxRank, {views[0].extents, views[1].extents, views[2].extents},
                                   offset)));
    }
  }
}

TEST_CASE("layouts are equal only if their offsets are") {
  CHECK(ElementOffset(Value(Layout::Parse("aBc4b")), {2, 6, 3}, {1, 5, 2}) == 45);
  Random random(3);
  int equal_pairs = 0;
  for (int round = 0; round < 20000; ++round) {
    Extents extents;
    for (int64_t& extent : extents) extent = random.OneOf({1, 1, 1, 2, 3, 4});
    const Layout a = RandomOrder(random, kMaxRank, 0, 5);
    const Layout b = RandomOrder(random, kMaxRank, 0, 5);
    REQUIRE((Value(Layout::Parse(a.ToString())) == a));
    const auto canonical = [&](Layout layout) {
      return internal::CanonicalLayout(layout, extents, internal::kRowMajorLayout);
    };
    const auto have_same_offsets = [&](Layout other) {
      bool same = internal::PaddedElements(a, extents) == internal::PaddedElements(other, extents);
      ForEachIndex({extents.begin(), extents.end()}, [&](const std::vector<int64_t>& at) {
        const Extents index = {at[0], at[1], at[2], at[3], at[4], at[5]};
        same = same && ElementOffset(a, extents, index) == ElementOffset(other, extents, index);
      });
      return same;
    };
    CAPTURE(a.ToString(), b.ToString(), extents);
    REQUIRE(have_same_offsets(canonical(a)));
    const bool same = internal::SameOffsets(a, b, extents);
    REQUIRE(same == (canonical(a) == canonical(b)));
    // Padding alone can make blocked layouts alike by accident; missing that costs only a reorder.
    if (same || !(internal::IsBlocked(a) || internal::IsBlocked(b))) {
      REQUIRE(same == have_same_offsets(b));
    }
    equal_pairs += same && a != b;
  }
  CHECK(equal_pairs > 1000);
}

TEST_CASE("damaged text is refused, or else reads back") {
  Random random(4);
  for (int round = 0; round < 20000; ++round) {
    const Result<Problem> original = random.Chance(0.5) ? RandomConv(random) : RandomMatmul(random);
    if (!original.ok()) continue;
    std::string text = original->ToString();
    text.replace(
        random.Between(0, std::ssize(text) - 1), random.Between(0, 2),
        random.OneOf({"", "0", "9", "2147483647", ":", "+", "x", " ", "-", "n", "B", "="}));
    CAPTURE(text);
    const Result<Problem> problem = Problem::Parse(text);
    if (problem.ok()) RequireRoundTrip(*problem);
  }
}

}  // namespace
}  // namespace planreg::testing
