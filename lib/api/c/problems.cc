#include <array>
#include <memory>

#include "lib/api/c/boundary.h"
#include "lib/problem/operations/custom.h"
#include "lib/problem/words.h"

namespace planreg::c {
namespace {

static_assert(PLANREG_MAX_RANK == kMaxRank && PLANREG_MAX_POST_OPS == kMaxPostOps);
static_assert(PLANREG_MAX_KEYS == kMaxKeys && PLANREG_MAX_KEY_TEXT == kMaxKeyText);
static_assert(PLANREG_LAYOUT_PLAIN == Layout::Plain().code() &&
              PLANREG_LAYOUT_CHANNELS_LAST == Layout::ChannelsLast().code());
static_assert(Mirrors(PLANREG_TYPE_F4_E3M0, DataType::kF4E3M0) &&
              Mirrors(PLANREG_DIRECTION_BACKWARD, Direction::kBackward) &&
              Mirrors(PLANREG_MATH_ANY, MathMode::kAny) &&
              Mirrors(PLANREG_GRANULARITY_PER_MATRIX, Granularity::kPerMatrix) &&
              Mirrors(PLANREG_POST_OP_MUL, PostOpKind::kMul));

constexpr planreg_traits kDefaultTraits = PLANREG_TRAITS_INIT;
constexpr planreg_conv_shape kDefaultConv = PLANREG_CONV_SHAPE_INIT;
constexpr planreg_inner_product_shape kDefaultInnerProduct = PLANREG_INNER_PRODUCT_SHAPE_INIT;
constexpr planreg_matmul_shape kDefaultMatmul = PLANREG_MATMUL_SHAPE_INIT;
constexpr planreg_batch_norm_shape kDefaultBatchNorm = PLANREG_BATCH_NORM_SHAPE_INIT;

Status ReadType(planreg_type given, std::string_view name, DataType* type) {
  return ReadEnum(given, DataType::kF4E3M0, name, type);
}

Status ReadGranularity(planreg_granularity given, std::string_view name, Granularity* granularity) {
  return ReadEnum(given, Granularity::kPerMatrix, name, granularity);
}

template <typename Given, typename T>
Status ReadQuantization(const Given& given, std::string_view name, Quantization<T>* operand) {
  operand->value = given.value;
  return ReadGranularity(given.granularity, name, &operand->granularity);
}

Status ReadPostOp(const planreg_post_op& given, PostOp* op) {
  *op = {.alpha = given.alpha, .beta = given.beta, .scale = given.scale};
  PLANREG_TRY(ReadEnum(given.kind, PostOpKind::kMul, "a post-op's kind", &op->kind));
  PLANREG_TRY(ReadType(given.operand_type, "a post-op's operand_type", &op->operand_type));
  return ReadGranularity(given.granularity, "a post-op's granularity", &op->granularity);
}

Status ReadTraits(const planreg_traits* given, Traits* traits) {
  if (!given) return {};
  StructView<planreg_traits> view;
  PLANREG_TRY(view.Read(given, "traits", kDefaultTraits));
  const planreg_traits& from = *view;
  PLANREG_TRY(ReadEnum(from.direction, Direction::kBackward, "direction", &traits->direction));
  PLANREG_TRY(ReadType(from.src_type, "src_type", &traits->src_type));
  PLANREG_TRY(ReadType(from.wei_type, "wei_type", &traits->wei_type));
  PLANREG_TRY(ReadType(from.dst_type, "dst_type", &traits->dst_type));
  PLANREG_TRY(ReadType(from.bias_type, "bias_type", &traits->bias_type));
  PLANREG_TRY(
      ReadGranularity(from.bias_granularity, "bias_granularity", &traits->bias_granularity));
  PLANREG_TRY(ReadEnum(from.math_mode, MathMode::kAny, "math_mode", &traits->math_mode));
  traits->deterministic = from.deterministic;
  const planreg_batch_norm_flags& flags = from.batch_norm;
  traits->batch_norm = {flags.given_statistics, flags.scale, flags.shift, flags.relu,
                        flags.add_relu};
  traits->src_layout = Layout::FromCode(from.src_layout);
  traits->wei_layout = Layout::FromCode(from.wei_layout);
  traits->dst_layout = Layout::FromCode(from.dst_layout);
  PLANREG_TRY(ReadQuantization(from.src_scale, "src_scale.granularity", &traits->src_scale));
  PLANREG_TRY(ReadQuantization(from.wei_scale, "wei_scale.granularity", &traits->wei_scale));
  PLANREG_TRY(ReadQuantization(from.dst_scale, "dst_scale.granularity", &traits->dst_scale));
  PLANREG_TRY(
      ReadQuantization(from.src_zero_point, "src_zero_point.granularity", &traits->src_zero_point));
  PLANREG_TRY(
      ReadQuantization(from.dst_zero_point, "dst_zero_point.granularity", &traits->dst_zero_point));
  for (int i = 0; i < kMaxPostOps && from.post_ops[i].kind != PLANREG_POST_OP_NONE; ++i) {
    PLANREG_TRY(ReadPostOp(from.post_ops[i], &traits->post_ops[i]));
  }
  return {};
}

ConvAxis ReadAxis(const planreg_conv_axis& axis) {
  return {axis.input, axis.filter, axis.stride, axis.padding, axis.dilation, axis.output};
}

ConvShape ReadShape(const planreg_conv_shape& from) {
  return {from.batch,        from.in_channels,     from.out_channels,     from.groups,
          from.spatial_rank, ReadAxis(from.depth), ReadAxis(from.height), ReadAxis(from.width)};
}

InnerProductShape ReadShape(const planreg_inner_product_shape& from) {
  return {from.batch, from.in_channels, from.out_channels, from.spatial_rank,
          from.depth, from.height,      from.width};
}

MatmulShape ReadShape(const planreg_matmul_shape& from) {
  return {.m = from.m,
          .n = from.n,
          .k = from.k,
          .batch_rank = from.batch_rank,
          .src_batch = std::to_array(from.src_batch),
          .wei_batch = std::to_array(from.wei_batch),
          .src_strides = std::to_array(from.src_strides),
          .wei_strides = std::to_array(from.wei_strides),
          .dst_strides = std::to_array(from.dst_strides)};
}

BatchNormShape ReadShape(const planreg_batch_norm_shape& from) {
  return {from.batch,  from.channels, from.spatial_rank, from.depth,
          from.height, from.width,    from.epsilon};
}

// A failure takes the old problem's place too, so that a caller who misses it cannot select for an
// old shape. The result is made in place, because a Problem is too large to copy for each lookup.
template <typename Make>
planreg_status ReplaceProblem(planreg_problem* problem, const planreg_traits* given,
                              planreg_error** error, const Make& make) {
  const auto read = [&]() -> Result<Problem> {
    Traits traits;
    PLANREG_TRY(ReadTraits(given, &traits));
    return make(traits);
  };
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(problem);
    std::destroy_at(problem);
    try {
      new (problem) planreg_problem{read()};
    } catch (...) {
      new (problem) planreg_problem;
      throw;
    }
    return problem->value.ok() ? Status() : problem->value.status();
  });
}

template <typename Shape, typename Factory>
planreg_status SetShape(planreg_problem* problem, const Shape* shape, const Shape& defaults,
                        const planreg_traits* given, planreg_error** error, Factory factory) {
  return ReplaceProblem(problem, given, error, [&](const Traits& traits) -> Result<Problem> {
    PLANREG_REQUIRE(shape);
    StructView<Shape> view;
    PLANREG_TRY(view.Read(shape, "shape", defaults));
    return factory(ReadShape(*view), traits);
  });
}

const char* LabelOf(const planreg_key& key) { return key.label; }
const char* LabelOf(const planreg_dimension& /*dimension*/) { return nullptr; }

template <typename Key>
planreg_status SetKeys(planreg_problem* problem, const char* operation, const Key* keys,
                       size_t count, std::string_view what, const planreg_traits* traits,
                       planreg_error** error) {
  return ReplaceProblem(problem, traits, error, [&](const Traits& read) -> Result<Problem> {
    PLANREG_REQUIRE(operation);
    PLANREG_ASSIGN(const auto given, ReadArray(keys, count, what));
    PLANREG_TRY(internal::CheckKeyCount(count));
    std::array<ProblemKey, kMaxKeys> named;
    for (size_t i = 0; i < count; ++i) {
      const Key& key = given[i];
      PLANREG_REQUIRE(key.name);
      const char* label = LabelOf(key);
      if (label != nullptr && *label == '\0')
        return internal::Invalid("{} has an empty label", internal::Quoted(key.name));
      named[i] = {key.name, key.size, label != nullptr ? label : ""};
    }
    return Problem::FromKeys(operation, std::span(named).first(count), read);
  });
}

// The size or the label of that name, in any case.
Result<ProblemKey> FindKey(const planreg_problem* problem, const char* name, bool is_label) {
  PLANREG_TRY(CheckFilled(problem));
  PLANREG_REQUIRE(name);
  for (const ProblemKey& key : problem->value->Keys()) {
    if (internal::AreSameInAnyCase(key.name, name) && key.label.empty() != is_label) return key;
  }
  return internal::Error(StatusCode::kNotFound, "{} has no {} '{}'", problem->value->operation(),
                         is_label ? "label" : "dimension", name);
}

bool HoldsProblem(const planreg_problem* problem) { return problem && problem->value.ok(); }

}  // namespace
}  // namespace planreg::c

using namespace planreg;
using namespace planreg::c;

planreg_status planreg_layout_parse(const char* tag, planreg_layout* layout,
                                    planreg_error** error) {
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(tag);
    PLANREG_REQUIRE(layout);
    PLANREG_ASSIGN(const Layout parsed, Layout::Parse(tag));
    *layout = parsed.code();
    return {};
  });
}

planreg_status planreg_layout_to_text(planreg_layout layout, char** text, planreg_error** error) {
  return Produce(text, "text", error, [&]() -> Result<char*> {
    const std::string tag = Layout::FromCode(layout).ToString();
    if (const Result<Layout> parsed = Layout::Parse(tag);
        !parsed.ok() || parsed->code() != layout) {
      return internal::Invalid("{:#x} is not a layout code", layout);
    }
    return CopyText(tag);
  });
}

planreg_status planreg_problem_create(planreg_problem** problem, planreg_error** error) {
  return Produce(problem, "problem", error, [] { return Result(new planreg_problem); });
}

void planreg_problem_destroy(planreg_problem* problem) { delete problem; }

planreg_status planreg_problem_set_conv(planreg_problem* problem, const planreg_conv_shape* shape,
                                        const planreg_traits* traits, planreg_error** error) {
  return SetShape(problem, shape, kDefaultConv, traits, error, Problem::Conv);
}

planreg_status planreg_problem_set_deconv(planreg_problem* problem, const planreg_conv_shape* shape,
                                          const planreg_traits* traits, planreg_error** error) {
  return SetShape(problem, shape, kDefaultConv, traits, error, Problem::Deconv);
}

planreg_status planreg_problem_set_inner_product(planreg_problem* problem,
                                                 const planreg_inner_product_shape* shape,
                                                 const planreg_traits* traits,
                                                 planreg_error** error) {
  return SetShape(problem, shape, kDefaultInnerProduct, traits, error, Problem::InnerProduct);
}

planreg_status planreg_problem_set_batch_norm(planreg_problem* problem,
                                              const planreg_batch_norm_shape* shape,
                                              const planreg_traits* traits, planreg_error** error) {
  return SetShape(problem, shape, kDefaultBatchNorm, traits, error, Problem::BatchNorm);
}

planreg_status planreg_problem_set_matmul(planreg_problem* problem,
                                          const planreg_matmul_shape* shape,
                                          const planreg_traits* traits, planreg_error** error) {
  return SetShape(problem, shape, kDefaultMatmul, traits, error, Problem::Matmul);
}

planreg_status planreg_problem_set_custom(planreg_problem* problem, const char* operation,
                                          const planreg_dimension* dimensions,
                                          size_t dimension_count, const planreg_traits* traits,
                                          planreg_error** error) {
  return SetKeys(problem, operation, dimensions, dimension_count, "dimensions", traits, error);
}

planreg_status planreg_problem_set_keys(planreg_problem* problem, const char* operation,
                                        const planreg_key* keys, size_t key_count,
                                        const planreg_traits* traits, planreg_error** error) {
  return SetKeys(problem, operation, keys, key_count, "keys", traits, error);
}

planreg_status planreg_problem_parse(planreg_problem* problem, const char* text,
                                     planreg_error** error) {
  return ReplaceProblem(problem, nullptr, error, [&](const Traits&) -> Result<Problem> {
    PLANREG_REQUIRE(text);
    return Problem::Parse(text);
  });
}

planreg_status planreg_problem_to_text(const planreg_problem* problem, char** text,
                                       planreg_error** error) {
  return Produce(text, "text", error, [&]() -> Result<char*> {
    PLANREG_TRY(CheckFilled(problem));
    return CopyText(problem->value->ToString());
  });
}

planreg_status planreg_problem_dimension(const planreg_problem* problem, const char* name,
                                         int64_t* size, planreg_error** error) {
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(size);
    PLANREG_ASSIGN(const ProblemKey key, FindKey(problem, name, false));
    *size = key.size;
    return {};
  });
}

planreg_status planreg_problem_label(const planreg_problem* problem, const char* name, char** label,
                                     planreg_error** error) {
  return Produce(label, "label", error, [&]() -> Result<char*> {
    PLANREG_ASSIGN(const ProblemKey key, FindKey(problem, name, true));
    return CopyText(std::string(key.label));
  });
}

double planreg_problem_operation_count(const planreg_problem* problem) {
  return HoldsProblem(problem) ? problem->value->OperationCount() : 0;
}

double planreg_problem_byte_count(const planreg_problem* problem) {
  return HoldsProblem(problem) ? problem->value->ByteCount() : 0;
}

bool planreg_problem_same_key(const planreg_problem* problem, const planreg_problem* other) {
  return HoldsProblem(problem) && HoldsProblem(other) && problem->value->SameKey(*other->value);
}
