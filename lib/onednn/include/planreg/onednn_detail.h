// What planreg/onednn.h is made of, with all that differs between oneDNN 2.6 and 3.x. Nothing here
// is part of the interface. These functions throw dnnl::error.
#pragma once

#include <dnnl_debug.h>

#include <algorithm>
#include <array>
#include <dnnl.hpp>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>

#include "planreg/problem.h"

namespace planreg::onednn::detail {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Kind = dnnl::primitive::kind;
using Pass = dnnl::prop_kind;

inline Status Unsupported(const std::string& what) {
  return {StatusCode::kUnsupported, what + " is not supported"};
}

inline constexpr std::pair<DataType, dnnl::memory::data_type> kTypes[] = {
    {DataType::kF32, dnnl::memory::data_type::f32},
    {DataType::kF16, dnnl::memory::data_type::f16},
    {DataType::kBf16, dnnl::memory::data_type::bf16},
    {DataType::kS8, dnnl::memory::data_type::s8},
    {DataType::kU8, dnnl::memory::data_type::u8},
    {DataType::kS32, dnnl::memory::data_type::s32}};

inline constexpr std::pair<PostOpKind, dnnl::algorithm> kPostOps[] = {
    {PostOpKind::kRelu, dnnl::algorithm::eltwise_relu},
    {PostOpKind::kClip, dnnl::algorithm::eltwise_clip},
    {PostOpKind::kGeluErf, dnnl::algorithm::eltwise_gelu_erf},
    {PostOpKind::kGeluTanh, dnnl::algorithm::eltwise_gelu_tanh},
    {PostOpKind::kSwish, dnnl::algorithm::eltwise_swish},
    {PostOpKind::kAdd, dnnl::algorithm::binary_add},
    {PostOpKind::kMul, dnnl::algorithm::binary_mul}};

inline constexpr std::pair<MathMode, dnnl::fpmath_mode> kMathModes[] = {
    {MathMode::kStrict, dnnl::fpmath_mode::strict},
#if DNNL_VERSION_MAJOR >= 3
    {MathMode::kTf32, dnnl::fpmath_mode::tf32},
#endif
    {MathMode::kBf16, dnnl::fpmath_mode::bf16},
    {MathMode::kF16, dnnl::fpmath_mode::f16},
    {MathMode::kAny, dnnl::fpmath_mode::any}};

inline constexpr std::pair<Direction, Pass> kPasses[] = {
    {Direction::kForward, Pass::forward_inference},
    {Direction::kForwardTraining, Pass::forward_training},
    {Direction::kBackwardData, Pass::backward_data},
    {Direction::kBackwardWeights, Pass::backward_weights}};

// Reads one of the tables above from right to left. What is not listed becomes the zero enumerator.
template <typename Ours, typename Theirs, size_t Count>
Ours FromDnnl(const std::pair<Ours, Theirs> (&table)[Count], Theirs value) {
  for (const auto& [ours, theirs] : table) {
    if (theirs == value) return ours;
  }
  return {};
}

#if DNNL_VERSION_MAJOR >= 3
inline Dims DimsOf(const Desc& desc) { return desc.get_dims(); }
inline dnnl::memory::data_type TypeOf(const Desc& desc) { return desc.get_data_type(); }
#else
inline Dims DimsOf(const Desc& desc) { return desc.dims(); }
inline dnnl::memory::data_type TypeOf(const Desc& desc) { return desc.data_type(); }
#endif

inline Desc Opened(const Desc& desc) {
  return {DimsOf(desc), TypeOf(desc), dnnl::memory::format_tag::any};
}

// `tag` is in letters, and its `x` stands for the axes from c on. Nothing if oneDNN lacks the tag.
inline std::optional<Desc> Tagged(const Desc& desc, std::string tag) {
  const Dims dims = DimsOf(desc);
  if (const size_t x = tag.find('x'); x != tag.npos)
    tag.replace(x, 1, "cdefghijkl", dims.size() - 2);
  for (int code = dnnl_a; code < dnnl_format_tag_last; ++code) {
    if (tag != dnnl_fmt_tag2str(static_cast<dnnl_format_tag_t>(code))) continue;
    return Desc(dims, TypeOf(desc), static_cast<dnnl::memory::format_tag>(code));
  }
  return std::nullopt;
}

inline Result<Layout> LayoutOf(const Desc& desc) {
#if DNNL_VERSION_MAJOR >= 3
  if (desc.get_format_kind() != dnnl::memory::format_kind::blocked) {
    return Unsupported("an opaque layout");
  }
  const Dims strides = desc.get_strides();
  const Dims block_sizes = desc.get_inner_blks();
  const Dims block_axes = desc.get_inner_idxs();
#else
  if (desc.data.format_kind != dnnl_blocked) return Unsupported("an opaque layout");
  const dnnl_blocking_desc_t& blocking = desc.data.format_desc.blocking;
  const Dims strides(blocking.strides, blocking.strides + desc.data.ndims);
  const Dims block_sizes(blocking.inner_blks, blocking.inner_blks + blocking.inner_nblks);
  const Dims block_axes(blocking.inner_idxs, blocking.inner_idxs + blocking.inner_nblks);
#endif
  Dims outer_sizes = DimsOf(desc);
  std::string letters("abcdefghijkl", outer_sizes.size());
  std::string blocks;
  int64_t dense_stride = 1;
  for (size_t i = 0; i < block_sizes.size(); ++i) {
    const int64_t axis = block_axes[i];
    outer_sizes[axis] = (outer_sizes[axis] + block_sizes[i] - 1) / block_sizes[i];
    dense_stride *= block_sizes[i];
    letters[axis] = static_cast<char>('A' + axis);
    blocks += std::to_string(block_sizes[i]) + static_cast<char>('a' + axis);
  }
  std::vector<size_t> axes(outer_sizes.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::stable_sort(axes.begin(), axes.end(),
                   [&](size_t a, size_t b) { return strides[a] < strides[b]; });
  std::string order;
  for (const size_t axis : axes) {
    if (outer_sizes[axis] > 1 && strides[axis] != dense_stride) {
      return Unsupported("a tensor with gaps between its strides");
    }
    dense_stride *= outer_sizes[axis];
    order.insert(order.begin(), letters[axis]);
  }
  return Layout::Parse(order + blocks);
}

// All that it takes to describe a primitive again. In a backward pass some tensors are gradients.
struct Operation {
  dnnl::engine engine;
  Kind kind = Kind::undef;
  Pass pass = Pass::forward_inference;
  Desc src, wei, bias, dst;
  Dims strides, dilations, leading_padding, trailing_padding;
  dnnl::primitive_attr attributes;

  bool is_convolution() const { return kind == Kind::convolution || kind == Kind::deconvolution; }
};

// For src, wei, bias and dst.
inline std::array<int, 4> ArgumentsOf(Pass pass) {
  if (pass == Pass::backward_data) {
    return {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_DST};
  }
  if (pass == Pass::backward_weights) {
    return {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_DST};
  }
  return {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST};
}

inline Desc ArgumentDesc(const dnnl::primitive_desc_base& description, int argument) {
  return description.query_md(dnnl::query::exec_arg_md, argument);
}

template <typename T>
T Queried(const dnnl::primitive_desc_base& description, dnnl_query_t what) {
  T value{};
  dnnl::error::wrap_c_api(dnnl_primitive_desc_query(description.get(), what, 0, &value),
                          "could not query a primitive descriptor");
  return value;
}

inline Result<Operation> OperationOf(const dnnl::primitive_desc_base& description) {
  Operation op;
  op.engine = description.get_engine();
  op.kind = description.get_kind();
  op.attributes = description.get_primitive_attr();
  if (op.kind != Kind::matmul) {
    if (!op.is_convolution() && op.kind != Kind::inner_product) {
      return Unsupported("this kind of primitive");
    }
    op.pass = static_cast<Pass>(Queried<dnnl_prop_kind_t>(description, dnnl_query_prop_kind));
  }
  const auto [src, wei, bias, dst] = ArgumentsOf(op.pass);
  op.src = ArgumentDesc(description, src);
  op.wei = ArgumentDesc(description, wei);
  op.bias = ArgumentDesc(description, bias);
  op.dst = ArgumentDesc(description, dst);
  if (!op.is_convolution()) return op;

  const size_t rank = DimsOf(op.src).size() - 2;
#if DNNL_VERSION_MAJOR >= 3
  const auto axes = [&](dnnl_query_t what) {
    const dnnl_dim_t* sizes = *Queried<const dnnl_dims_t*>(description, what);
    return Dims(sizes, sizes + rank);
  };
  const auto algorithm = Queried<dnnl_alg_kind_t>(description, dnnl_query_alg_kind);
  op.strides = axes(dnnl_query_strides);
  op.dilations = axes(dnnl_query_dilations);
  op.leading_padding = axes(dnnl_query_padding_l);
  op.trailing_padding = axes(dnnl_query_padding_r);
#else
  const dnnl_convolution_desc_t& conv = *Queried<const dnnl_convolution_desc_t*>(
      description,
      op.kind == Kind::convolution ? dnnl_query_convolution_d : dnnl_query_deconvolution_d);
  const dnnl_alg_kind_t algorithm = conv.alg_kind;
  op.strides.assign(conv.strides, conv.strides + rank);
  op.dilations.assign(conv.dilates, conv.dilates + rank);
  op.leading_padding.assign(conv.padding[0], conv.padding[0] + rank);
  op.trailing_padding.assign(conv.padding[1], conv.padding[1] + rank);
#endif
  if (algorithm == dnnl_convolution_winograd || algorithm == dnnl_deconvolution_winograd) {
    return Unsupported("the Winograd algorithm");
  }
  return op;
}

// How a bias or an operand varies over the output; kNone if in no way that traits can say.
inline Granularity GranularityOf(const Operation& op, const Desc& operand) {
  const Dims output = DimsOf(op.dst);
  const Dims dims = DimsOf(operand);
  const auto varies_along = [&](size_t axis) {
    Dims vector(output.size(), 1);
    vector[axis] = output[axis];
    return dims == vector;
  };
  const bool is_matmul = op.kind == Kind::matmul;
  if (varies_along(is_matmul ? output.size() - 1 : 1)) return Granularity::kPerChannel;
  if (dims == Dims(output.size(), 1)) return Granularity::kCommon;
  if (dims == output) return Granularity::kPerTensor;
  if (!is_matmul) return Granularity::kNone;
  if (varies_along(output.size() - 2)) return Granularity::kPerRow;
  Dims matrix = output;
  std::fill(matrix.begin(), matrix.end() - 2, 1);
  return dims == matrix ? Granularity::kPerMatrix : Granularity::kNone;
}

inline Result<PostOp> PostOpOf(const Operation& op, const dnnl::post_ops& chain, int index) {
  PostOp step;
  dnnl::algorithm algorithm = dnnl::algorithm::undef;
  if (chain.kind(index) == Kind::sum) {
    int32_t zero_point = 0;
    auto type = dnnl::memory::data_type::undef;
    chain.get_params_sum(index, step.scale, zero_point, type);
    step.kind = PostOpKind::kSum;
    step.beta = static_cast<float>(zero_point);
    return step;
  }
  if (chain.kind(index) == Kind::eltwise) {
#if DNNL_VERSION_MAJOR >= 3
    chain.get_params_eltwise(index, algorithm, step.alpha, step.beta);
#else
    chain.get_params_eltwise(index, step.scale, algorithm, step.alpha, step.beta);
#endif
  } else if (chain.kind(index) == Kind::binary) {
    Desc operand;
    chain.get_params_binary(index, algorithm, operand);
    step.operand_type = FromDnnl(kTypes, TypeOf(operand));
    step.granularity = GranularityOf(op, operand);
    if (step.granularity == Granularity::kNone) algorithm = dnnl::algorithm::undef;
  }
  step.kind = FromDnnl(kPostOps, algorithm);
  if (step.kind == PostOpKind::kNone) return Unsupported("post-op " + std::to_string(index));
  return step;
}

// Fills in all but the layouts, scales and zero points.
inline Status ReadTraits(const Operation& op, Traits* traits) {
  traits->direction = FromDnnl(kPasses, op.pass);
  traits->src_type = FromDnnl(kTypes, TypeOf(op.src));
  traits->wei_type = FromDnnl(kTypes, TypeOf(op.wei));
  traits->dst_type = FromDnnl(kTypes, TypeOf(op.dst));
  traits->bias_type = op.bias.is_zero() ? DataType::kNone : FromDnnl(kTypes, TypeOf(op.bias));
  if (op.kind == Kind::matmul && !op.bias.is_zero()) {
    traits->bias_granularity = GranularityOf(op, op.bias);
    if (traits->bias_granularity == Granularity::kNone) return Unsupported("this shape of bias");
  }
  traits->math_mode = FromDnnl(kMathModes, op.attributes.get_fpmath_mode());
  const dnnl::post_ops chain = op.attributes.get_post_ops();
  if (chain.len() > kMaxPostOps) return Unsupported("so long a chain of post-ops");
  traits->post_ops = {};
  for (int i = 0; i < chain.len(); ++i) {
    const Result<PostOp> step = PostOpOf(op, chain, i);
    if (!step.ok()) return step.status();
    traits->post_ops[i] = *step;
  }
  return {};
}

inline Result<Problem> MakeProblem(const Operation& op, const Traits& traits) {
  const Dims src = DimsOf(op.src);
  const Dims wei = DimsOf(op.wei);
  const Dims dst = DimsOf(op.dst);
  const int rank = static_cast<int>(src.size()) - 2;
  if (op.kind == Kind::matmul) {
    if (src.size() > kMaxRank) return Unsupported("so many batch dimensions");
    MatmulShape shape{.m = src[rank], .n = wei[rank + 1], .k = wei[rank], .batch_rank = rank};
    std::copy_n(src.begin(), rank, shape.src_batch.begin());
    std::copy_n(wei.begin(), rank, shape.wei_batch.begin());
    return Problem::Matmul(shape, traits);
  }
  if (op.kind == Kind::inner_product) {
    const auto from_end = [&](int i) { return i < rank ? src.rbegin()[i] : 1; };
    return Problem::InnerProduct(
        {src[0], src[1], dst[1], rank, from_end(2), from_end(1), from_end(0)}, traits);
  }
  const auto from_end = [&](int i) {
    if (i >= rank) return ConvAxis();
    return ConvAxis{src.rbegin()[i],          wei.rbegin()[i],
                    op.strides.rbegin()[i],   op.leading_padding.rbegin()[i],
                    op.dilations.rbegin()[i], dst.rbegin()[i]};
  };
  const ConvShape shape{src[0], src[1],      dst[1],      wei.size() > src.size() ? wei[0] : 0,
                        rank,   from_end(2), from_end(1), from_end(0)};
  return op.kind == Kind::convolution ? Problem::Conv(shape, traits)
                                      : Problem::Deconv(shape, traits);
}

// The layouts that a kernel runs in: the problem's own, oneDNN's choice for every tensor, or a tag
// for the activations with oneDNN's choice for the weights.
inline constexpr std::string_view kArrangements[] = {"given", "any",    "axb",
                                                     "abx",   "aBx16b", "aBx8b"};

inline std::optional<Operation> Arranged(Operation op, std::string_view arrangement) {
  if (arrangement == "given") return op;
  const auto arrange = [&](const Desc& desc) {
    return arrangement == "any" ? Opened(desc) : Tagged(desc, std::string(arrangement));
  };
  const std::optional<Desc> src = arrange(op.src);
  const std::optional<Desc> dst = arrange(op.dst);
  if (!src || !dst) return std::nullopt;
  op.src = *src;
  op.wei = Opened(op.wei);
  op.dst = *dst;
  return op;
}

// Takes the arguments that both versions share, and shows `visit` each implementation in turn until
// it returns true. A backward pass needs a forward one as its `hint`.
template <typename Primitive>
auto Walker(const Operation& op, const auto& visit, const auto&... hint) {
  return [&](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    typename Primitive::primitive_desc found(op.engine, arguments..., hint..., op.attributes, true);
#else
    const typename Primitive::desc desc(arguments...);
    typename Primitive::primitive_desc found(desc, op.attributes, op.engine, hint..., true);
#endif
    for (bool has_more = static_cast<bool>(found); has_more && !visit(found);) {
      has_more = found.next_impl();
    }
  };
}

// `call` adds the arguments that this kind of primitive has.
template <typename Forward, typename BackwardData, typename BackwardWeights>
void WalkPasses(const Operation& op, const auto& visit, const auto& call) {
  if (op.pass != Pass::backward_data && op.pass != Pass::backward_weights) {
    return call.ForwardPass(Walker<Forward>(op, visit), op.pass, op.src, op.wei, op.bias, op.dst);
  }
  const auto in_f32 = [](const Desc& desc) {
    return Desc(DimsOf(desc), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any);
  };
  const auto with_hint = [&](const typename Forward::primitive_desc& hint) {
    if (op.pass == Pass::backward_data) {
      call.BackwardPass(Walker<BackwardData>(op, visit, hint), op.src, op.wei, op.dst);
    } else {
      call.BackwardPass(Walker<BackwardWeights>(op, visit, hint), op.src, op.wei, op.bias, op.dst);
    }
    return true;
  };
  Operation plain;
  plain.engine = op.engine;
  call.ForwardPass(Walker<Forward>(plain, with_hint), Pass::forward_training, in_f32(op.src),
                   in_f32(op.wei), Desc(), in_f32(op.dst));
}

struct InnerProductCall {
  void ForwardPass(const auto& walker, const auto&... arguments) const { walker(arguments...); }
  void BackwardPass(const auto& walker, const auto&... tensors) const { walker(tensors...); }
};

struct ConvolutionCall {
  const Operation& op;
  dnnl::algorithm algorithm;

  void ForwardPass(const auto& walker, Pass pass, const auto&... tensors) const {
    BackwardPass([&](const auto&... arguments) { walker(pass, arguments...); }, tensors...);
  }
  void BackwardPass(const auto& walker, const auto&... tensors) const {
    walker(algorithm, tensors..., op.strides, op.dilations, op.leading_padding,
           op.trailing_padding);
  }
};

// Shows `visit` the implementations in oneDNN's order of preference, until it returns true. A
// descriptor may be kept only if that ends the walk.
inline void Walk(const Operation& op,
                 const std::function<bool(const dnnl::primitive_desc&)>& visit) {
  using namespace dnnl;
  if (op.kind == Kind::matmul) {
    Walker<matmul>(op, visit)(op.src, op.wei, op.bias, op.dst);
  } else if (op.kind == Kind::inner_product) {
    WalkPasses<inner_product_forward, inner_product_backward_data, inner_product_backward_weights>(
        op, visit, InnerProductCall());
  } else if (op.kind == Kind::convolution) {
    WalkPasses<convolution_forward, convolution_backward_data, convolution_backward_weights>(
        op, visit, ConvolutionCall{op, algorithm::convolution_direct});
  } else {
    WalkPasses<deconvolution_forward, deconvolution_backward_data, deconvolution_backward_weights>(
        op, visit, ConvolutionCall{op, algorithm::deconvolution_direct});
  }
}

// A kernel is called IMPLEMENTATION/ARRANGEMENT. Its time includes reordering from the problem's
// layouts, so where there are any they follow as a third part, and it gets a model of its own.
inline std::string KernelName(std::string_view implementation, std::string_view arrangement,
                              const Traits& traits) {
  const std::string name = std::string(implementation) + '/' + std::string(arrangement);
  const std::string given = traits.src_layout.ToString() + ':' + traits.wei_layout.ToString() +
                            ':' + traits.dst_layout.ToString();
  return given == "any:any:any" ? name : name + '/' + given;
}

inline std::optional<dnnl::primitive_desc> FindKernel(const Operation& op,
                                                      std::string_view kernel) {
  const std::string_view implementation = kernel.substr(0, kernel.find('/'));
  std::string_view arrangement = kernel.substr(std::min(implementation.size() + 1, kernel.size()));
  arrangement = arrangement.substr(0, arrangement.find('/'));
  std::optional<dnnl::primitive_desc> found;
  if (std::count(std::begin(kArrangements), std::end(kArrangements), arrangement) == 0)
    return found;
  if (const std::optional<Operation> arranged = Arranged(op, arrangement)) {
    Walk(*arranged, [&](const dnnl::primitive_desc& offer) {
      if (implementation == offer.impl_info_str()) found = offer;
      return found.has_value();
    });
  }
  return found;
}

}  // namespace planreg::onednn::detail
