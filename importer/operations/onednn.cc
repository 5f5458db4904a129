#include "importer/operations/onednn.h"

#include <dnnl.hpp>
#include <unordered_map>

#include "lib/base/error.h"

namespace planreg::importer {
namespace {

// The versions describe a primitive differently. A backward pass takes the forward
// one as its `hint`.
template <typename Primitive>
auto DescribePrimitive(const dnnl::engine& engine, const auto&... hint) {
  dnnl::primitive_attr strict;  // The environment could otherwise lower the precision.
  strict.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return [=](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine, arguments..., hint..., strict);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), strict,
                                              engine, hint...);
#endif
  };
}

dnnl::memory::desc AnyLayoutDesc(const dnnl::memory::dims& dims) {
  return {dims, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

// One argument of a primitive.
struct PrimitiveArgument {
  int id = 0;
  dnnl::memory::desc preferred;
  const dnnl::memory::dims& dims;
  const float* values = nullptr;
};

dnnl::memory WrapValues(const dnnl::engine& engine, const PrimitiveArgument& argument) {
  dnnl::memory::dims strides(argument.dims.size(), 1);
  for (size_t axis = strides.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * argument.dims[axis];
  }
  return {{argument.dims, dnnl::memory::data_type::f32, strides},
          engine,
          const_cast<float*>(argument.values)};
}

// The fast implementations want layouts of their own, so the tensors are reordered around them.
void RunPrimitive(const dnnl::engine& engine, const dnnl::primitive& primitive,
                  const PrimitiveArgument& a, const PrimitiveArgument& b,
                  const PrimitiveArgument& result) {
  dnnl::stream stream(engine);
  std::unordered_map<int, dnnl::memory> memories;
  for (const PrimitiveArgument* input : {&a, &b}) {
    dnnl::memory plain = WrapValues(engine, *input);
    dnnl::memory& preferred = memories[input->id] = dnnl::memory(input->preferred, engine);
    dnnl::reorder(plain, preferred).execute(stream, plain, preferred);
  }
  dnnl::memory& preferred = memories[result.id] = dnnl::memory(result.preferred, engine);
  primitive.execute(stream, memories);
  dnnl::memory plain = WrapValues(engine, result);
  dnnl::reorder(preferred, plain).execute(stream, preferred, plain);
  stream.wait();
}

Status OneDnnFailure(dnnl_status_t status, std::string_view detail) {
  return internal::Error(
      status == dnnl_out_of_memory ? StatusCode::kOutOfMemory : StatusCode::kUnsupported,
      "oneDNN failed with status {}: {}", static_cast<int>(status), detail);
}

}  // namespace

Status OneDnnConvolve(ConvPass pass, const ConvGeometry& g, const float* a, const float* b,
                      float* result) try {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto complete = [&](const auto& describe, auto... propagation) {
    return describe(propagation..., dnnl::algorithm::convolution_direct, AnyLayoutDesc(g.src),
                    AnyLayoutDesc(g.wei), AnyLayoutDesc(g.dst), g.strides, g.dilations,
                    g.leading_padding, g.trailing_padding);
  };
  const auto forward = complete(DescribePrimitive<dnnl::convolution_forward>(engine),
                                dnnl::prop_kind::forward_training);
  if (pass == ConvPass::kForward) {
    RunPrimitive(engine, dnnl::convolution_forward(forward),
                 {DNNL_ARG_SRC, forward.src_desc(), g.src, a},
                 {DNNL_ARG_WEIGHTS, forward.weights_desc(), g.wei, b},
                 {DNNL_ARG_DST, forward.dst_desc(), g.dst, result});
  } else if (pass == ConvPass::kBackwardData) {
    const auto backward =
        complete(DescribePrimitive<dnnl::convolution_backward_data>(engine, forward));
    RunPrimitive(engine, dnnl::convolution_backward_data(backward),
                 {DNNL_ARG_DIFF_DST, backward.diff_dst_desc(), g.dst, a},
                 {DNNL_ARG_WEIGHTS, backward.weights_desc(), g.wei, b},
                 {DNNL_ARG_DIFF_SRC, backward.diff_src_desc(), g.src, result});
  } else {
    const auto backward =
        complete(DescribePrimitive<dnnl::convolution_backward_weights>(engine, forward));
    RunPrimitive(engine, dnnl::convolution_backward_weights(backward),
                 {DNNL_ARG_SRC, backward.src_desc(), g.src, a},
                 {DNNL_ARG_DIFF_DST, backward.diff_dst_desc(), g.dst, b},
                 {DNNL_ARG_DIFF_WEIGHTS, backward.diff_weights_desc(), g.wei, result});
  }
  return {};
} catch (const dnnl::error& error) {
  return OneDnnFailure(error.status, error.what());
}

Status OneDnnNormalise(const NormGeometry& g, bool is_backward, NormValues& values) try {
  using Flags = dnnl::normalization_flags;
  using Forward = dnnl::batch_normalization_forward;
  using Backward = dnnl::batch_normalization_backward;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::memory::desc full({g.batch, g.channels, 1, g.plane}, dnnl::memory::data_type::f32,
                                dnnl::memory::format_tag::nchw);
  const dnnl::memory::desc vector({g.channels}, dnnl::memory::data_type::f32,
                                  dnnl::memory::format_tag::a);
  const Flags flags = Flags::use_scale | Flags::use_shift |
                      (g.given_statistics ? Flags::use_global_stats : Flags::none);
  // Version 3 takes the result's descriptor apart from the input's.
  const auto complete = [&](const auto& describe, dnnl::prop_kind kind, const auto&... tensors) {
#if DNNL_VERSION_MAJOR >= 3
    return describe(kind, full, tensors..., g.epsilon, flags);
#else
    return describe(kind, tensors..., g.epsilon, flags);
#endif
  };
  const auto forward =
      complete(DescribePrimitive<Forward>(engine), dnnl::prop_kind::forward_training, full);
  std::unordered_map<int, dnnl::memory> memories = {
      {DNNL_ARG_SRC, {full, engine, values["src"].data()}},
      {DNNL_ARG_MEAN, {vector, engine, values["mean"].data()}},
      {DNNL_ARG_VARIANCE, {vector, engine, values["variance"].data()}},
      {DNNL_ARG_SCALE, {vector, engine, values["scale"].data()}},
      {DNNL_ARG_SHIFT, {vector, engine, values["shift"].data()}}};
  dnnl::stream stream(engine);
  if (!is_backward) {
    memories[DNNL_ARG_DST] = {full, engine, values["dst"].data()};
    Forward(forward).execute(stream, memories);
  } else {
#if DNNL_VERSION_MAJOR >= 3
    memories.erase(DNNL_ARG_SHIFT);  // Version 3.1 refuses it here.
#endif
    memories[DNNL_ARG_DIFF_DST] = {full, engine, values["diff_dst"].data()};
    memories[DNNL_ARG_DIFF_SRC] = {full, engine, values["diff_src"].data()};
    memories[DNNL_ARG_DIFF_SCALE] = {vector, engine, values["diff_scale"].data()};
    memories[DNNL_ARG_DIFF_SHIFT] = {vector, engine, values["diff_shift"].data()};
    Backward(complete(DescribePrimitive<Backward>(engine, forward), dnnl::prop_kind::backward, full,
                      full))
        .execute(stream, memories);
  }
  stream.wait();
  return {};
} catch (const dnnl::error& error) {
  return OneDnnFailure(error.status, error.what());
}

Status OneDnnMultiply(const GemmGeometry& geometry, const float* a, const float* b, float* c) {
  const auto [m, n, k, a_is_transposed, b_is_transposed] = geometry;
  const dnnl_status_t status =
      dnnl_sgemm(a_is_transposed ? 'T' : 'N', b_is_transposed ? 'T' : 'N', m, n, k, 1, a,
                 a_is_transposed ? m : k, b, b_is_transposed ? k : n, 0, c, n);
  return status == dnnl_success ? Status() : OneDnnFailure(status, "could not multiply matrices");
}

}  // namespace planreg::importer
