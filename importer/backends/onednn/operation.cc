#include "importer/backends/onednn/operation.h"

#include <map>
#include <set>

#include "importer/operations/products.h"
#include "lib/base/error.h"
#include "lib/problem/layout.h"
#include "lib/problem/tensors.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

namespace dnn = onednn::detail;

template <typename Ours, typename Theirs, size_t Count>
std::optional<Theirs> ToDnnl(const std::pair<Ours, Theirs> (&table)[Count], Ours value) {
  for (const auto& [ours, theirs] : table) {
    if (ours == value) return theirs;
  }
  return std::nullopt;
}

Result<dnn::Desc> ToOneDnnDesc(const internal::TensorInfo& tensor, Layout layout) {
  const auto type = ToDnnl(dnn::kTypes, tensor.type);
  if (!type) return dnn::Unsupported(fmt::format("the type {}", ToString(tensor.type)));
  if (tensor.strides != Extents{}) return dnn::Unsupported("--strides");
  const dnn::Dims dims(tensor.dims.begin(), tensor.dims.begin() + tensor.rank);
  dnn::Desc open(dims, *type, dnnl::memory::format_tag::any);
  if (layout.is_any()) return open;
  PLANREG_ASSIGN(layout, internal::ResolveLayout(layout, tensor.rank));
  if (!internal::IsBlocked(layout)) {
    const Extents strides = internal::DenseStrides(layout, tensor.dims);
    return dnn::Desc(dims, *type, dnn::Dims(strides.begin(), strides.begin() + tensor.rank));
  }
  if (const std::optional<dnn::Desc> blocked = dnn::Tagged(open, layout.ToString()))
    return *blocked;
  return dnn::Unsupported("the tag " + layout.ToString());
}

void FillOneDnnGeometry(const Problem& problem, dnn::Operation* op) {
  const NamedSizes sizes(problem);
  const bool is_deconv = op->kind == dnn::Kind::deconvolution;
  for (const char axis : std::string_view("dhw").substr(5 - dnn::DimsOf(op->src).size())) {
    const auto size = [&](char key) { return sizes[std::string{key, axis}]; };
    const int64_t span = (size('k') - 1) * (size('d') + 1) + 1;
    const int64_t reach = (size(is_deconv ? 'i' : 'o') - 1) * size('s') + span;
    const int64_t trailing = reach - size(is_deconv ? 'o' : 'i') - size('p');
    op->strides.push_back(size('s'));
    op->dilations.push_back(size('d'));
    op->leading_padding.push_back(size('p'));
    op->trailing_padding.push_back(trailing);
  }
}

void AppendOneDnnEltwise(dnnl::algorithm algorithm, const PostOp& step, dnnl::post_ops* chain) {
#if DNNL_VERSION_MAJOR >= 3
  chain->append_eltwise(algorithm, step.alpha, step.beta);
  if (step.scale != 1) chain->append_eltwise(dnnl::algorithm::eltwise_linear, step.scale, 0);
#else
  chain->append_eltwise(step.scale, algorithm, step.alpha, step.beta);
#endif
}

// `operands` are those of the binary post-ops, in order.
dnnl::post_ops ToOneDnnPostOps(const Traits& traits, const std::vector<dnn::Desc>& operands) {
  dnnl::post_ops chain;
  auto operand = operands.begin();
  for (const PostOp& step : traits.post_ops) {
    if (step.kind == PostOpKind::kNone) break;
    const auto algorithm = ToDnnl(dnn::kPostOps, step.kind);
    if (!algorithm) {
      chain.append_sum(step.scale, static_cast<int32_t>(step.beta));
    } else if (internal::HasOperand(step.kind)) {
      chain.append_binary(*algorithm, *operand++);
    } else {
      AppendOneDnnEltwise(*algorithm, step, &chain);
    }
  }
  return chain;
}

// Sets scales and zero points, and adds or changes the inputs that go with them.
class OneDnnQuantizer {
 public:
  OneDnnQuantizer(const Traits& traits, dnn::Operation* op, std::vector<HostTensor>* inputs)
      : traits_(traits),
        op_(*op),
        inputs_(*inputs),
        channel_axis_(op->kind == dnn::Kind::matmul ? dnn::DimsOf(op->dst).size() - 1 : 1) {}

  Status Apply(dnnl::post_ops* chain) {
    SetZeroPoint("src_zero_point", DNNL_ARG_SRC, traits_.src_zero_point);
    SetZeroPoint("dst_zero_point", DNNL_ARG_DST, traits_.dst_zero_point);
    return SetScales(chain);
  }

 private:
  int MaskOf(Granularity granularity) const {
    return granularity == Granularity::kCommon ? 0 : 1 << channel_axis_;
  }

  void SetZeroPoint(std::string name, int argument, Quantization<int32_t> point) {
    if (point.granularity == Granularity::kNone) return;
#if DNNL_VERSION_MAJOR >= 3
    op_.attributes.set_zero_points_mask(argument, MaskOf(point.granularity));
#else
    op_.attributes.set_zero_points(argument, MaskOf(point.granularity), {DNNL_RUNTIME_S32_VAL});
#endif
    if (point.granularity != Granularity::kCommon) return;
    inputs_.push_back({std::move(name), DataType::kS32, {1}, {static_cast<float>(point.value)}});
  }

#if DNNL_VERSION_MAJOR >= 3
  void SetScale(std::string name, int argument, Quantization<float> scale, int channel_mask) {
    if (scale.granularity == Granularity::kNone) return;
    const bool is_common = scale.granularity == Granularity::kCommon;
    op_.attributes.set_scales_mask(argument, is_common ? 0 : channel_mask);
    if (is_common) inputs_.push_back({std::move(name), DataType::kF32, {1}, {scale.value}});
  }

  Status SetScales(dnnl::post_ops* /*chain*/) {
    const int channels = 1 << channel_axis_;
    const bool has_groups = dnn::DimsOf(op_.wei).size() > dnn::DimsOf(op_.src).size();
    SetScale("src_scale", DNNL_ARG_SRC, traits_.src_scale, channels);
    SetScale("wei_scale", DNNL_ARG_WEIGHTS, traits_.wei_scale,
             op_.kind == dnn::Kind::matmul ? channels : (has_groups ? 3 : 1));
    SetScale("dst_scale", DNNL_ARG_DST, traits_.dst_scale, channels);
    return {};
  }
#else

  // Version 2 has one output scale, and applies it after the bias.
  Status SetScales(dnnl::post_ops* chain) {
    if (traits_.dst_scale.granularity == Granularity::kPerChannel) {
      return dnn::Unsupported("a per-channel dst scale in oneDNN 2");
    }
    if (traits_.dst_scale.granularity == Granularity::kCommon) {
      AppendOneDnnEltwise(dnnl::algorithm::eltwise_linear, {.alpha = 1 / traits_.dst_scale.value},
                          chain);
    }
    const auto [src, wei] = std::pair(traits_.src_scale, traits_.wei_scale);
    if (src.granularity == Granularity::kNone && wei.granularity == Granularity::kNone) return {};
    if (traits_.bias_type != DataType::kNone &&
        (traits_.bias_type != DataType::kF32 ||
         traits_.bias_granularity != Granularity::kPerChannel)) {
      return dnn::Unsupported("a scale with a bias other than f32 per channel in oneDNN 2");
    }
    std::vector<float> scales = {wei.granularity == Granularity::kCommon ? wei.value : 1};
    if (wei.granularity == Granularity::kPerChannel) {
      scales.assign(dnn::DimsOf(op_.dst)[channel_axis_], 0.5F);
      if (const HostTensor* given = FindTensor(inputs_, "wei_scale")) scales = given->values;
      std::erase_if(inputs_, [](const HostTensor& input) { return input.name == "wei_scale"; });
    }
    for (float& scale : scales) scale *= src.granularity == Granularity::kCommon ? src.value : 1;
    op_.attributes.set_output_scales(
        wei.granularity == Granularity::kPerChannel ? 1 << channel_axis_ : 0, scales);
    if (HostTensor* bias = FindTensor(inputs_, "bia")) {
      for (size_t i = 0; i < bias->values.size(); ++i) bias->values[i] /= scales[i % scales.size()];
    }
    return {};
  }
#endif

  const Traits& traits_;
  dnn::Operation& op_;
  std::vector<HostTensor>& inputs_;
  size_t channel_axis_;
};

// What tells one way of running an operation from another.
using OneDnnOffer = std::tuple<std::string, dnn::Desc, dnn::Desc, dnn::Desc>;

OneDnnOffer OfferOf(const dnnl::primitive_desc& description, dnn::Pass pass) {
  const auto [src, wei, bias, dst] = dnn::ArgumentsOf(pass);
  return {description.impl_info_str(), dnn::ArgumentDesc(description, src),
          dnn::ArgumentDesc(description, wei), dnn::ArgumentDesc(description, dst)};
}

}  // namespace

Result<dnn::Operation> ToOneDnnOperation(const dnnl::engine& engine, const Problem& problem,
                                         std::vector<HostTensor>* inputs) {
  constexpr std::pair<std::string_view, dnn::Kind> kKinds[] = {{"conv", dnn::Kind::convolution},
                                                               {"deconv", dnn::Kind::deconvolution},
                                                               {"ip", dnn::Kind::inner_product},
                                                               {"matmul", dnn::Kind::matmul}};
  const Traits& traits = problem.traits();
  const auto kind = ToDnnl(kKinds, problem.operation());
  const auto pass = ToDnnl(dnn::kPasses, traits.direction);
  if (!kind || !pass) return dnn::Unsupported("the operation");
  if (problem.OperationCount() == 0) return dnn::Unsupported("an empty problem");
  dnn::Operation op{engine, *kind, *pass};
  const std::map<std::string_view, std::pair<dnn::Desc*, Layout>> places = {
      {"src", {&op.src, traits.src_layout}},
      {"wei", {&op.wei, traits.wei_layout}},
      {"bia", {&op.bias, Layout::Plain()}},
      {"dst", {&op.dst, traits.dst_layout}}};
  std::vector<dnn::Desc> operands;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(problem)) {
    const auto place = places.find(tensor.name.substr(tensor.name.starts_with("diff_") ? 5 : 0));
    if (place != places.end()) {
      PLANREG_ASSIGN(*place->second.first, ToOneDnnDesc(tensor, place->second.second));
    } else if (tensor.name.starts_with("post")) {
      const bool is_vector = tensor.slot == internal::Slot::kNone;
      PLANREG_ASSIGN(operands.emplace_back(),
                     ToOneDnnDesc(tensor, is_vector ? Layout::Plain() : traits.dst_layout));
    }
  }
  if (op.is_convolution()) FillOneDnnGeometry(problem, &op);
  dnnl::post_ops chain = ToOneDnnPostOps(traits, operands);
  PLANREG_TRY(OneDnnQuantizer(traits, &op, inputs).Apply(&chain));
  op.attributes.set_post_ops(chain);
  op.attributes.set_fpmath_mode(
      ToDnnl(dnn::kMathModes, traits.math_mode).value_or(dnnl::fpmath_mode::strict));
  return op;
}

bool IsOneDnnReference(std::string_view kernel) {
  return kernel.starts_with("ref") || kernel.find(":ref") != kernel.npos ||
         kernel.find("+ref") != kernel.npos;
}

Result<std::vector<std::string>> ListOneDnnKernels(const dnnl::engine& engine,
                                                   const Problem& problem) try {
  std::vector<HostTensor> no_inputs;
  PLANREG_ASSIGN(const dnn::Operation op, ToOneDnnOperation(engine, problem, &no_inputs));
  std::vector<OneDnnOffer> offers;
  std::vector<std::string> kernels;
  for (const std::string_view arrangement : dnn::kArrangements) {
    // To a matmul, the second axis is not one of channels.
    if (op.kind == dnn::Kind::matmul && arrangement == "axb") continue;
    if (op.kind == dnn::Kind::matmul && arrangement.starts_with("aB")) continue;
    const std::optional<dnn::Operation> arranged = dnn::Arranged(op, arrangement);
    if (!arranged) continue;
    // A name reaches only the first implementation that has it.
    std::set<std::string> names;
    dnn::Walk(*arranged, [&](const dnnl::primitive_desc& description) {
      const std::string name = description.impl_info_str();
      const OneDnnOffer offer = OfferOf(description, op.pass);
      if (names.insert(name).second && (kernels.empty() || !IsOneDnnReference(name)) &&
          std::find(offers.begin(), offers.end(), offer) == offers.end()) {
        offers.push_back(offer);
        kernels.push_back(dnn::KernelName(name, arrangement, problem.traits()));
      }
      return false;
    });
  }
  if (kernels.empty()) return Status(StatusCode::kUnsupported, "oneDNN has no implementation");
  return kernels;
} catch (const dnnl::error& error) {
  return Status(StatusCode::kUnsupported, error.what());
}

}  // namespace planreg::importer
