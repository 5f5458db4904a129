#include "tests/importer/operations/draw_traits.h"

#include <cctype>
#include <string>

#include "importer/operations/draws/draws.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/tensors.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

class TraitsDraw {
 public:
  TraitsDraw(const Problem& like, internal::Random* random)
      : like_(like), is_matmul_(internal::OperationOf(like).has_rows), random_(random) {}

  Traits Draw() {
    const Traits& old = like_.traits();
    traits_ = {.direction = old.direction,
               .src_type = old.src_type,
               .wei_type = old.wei_type,
               .dst_type = old.dst_type,
               .math_mode = old.math_mode,
               .deterministic = old.deterministic,
               .src_layout = old.src_layout,
               .wei_layout = old.wei_layout,
               .dst_layout = old.dst_layout};
    if (internal::OperationOf(like_).is_reorder) {
      traits_.src_type = traits_.wei_type = traits_.dst_type = DrawTypeOfSameSize(old.src_type);
      traits_.src_layout = DrawReorderLayout();
      traits_.dst_layout = DrawReorderLayout();
      return traits_;
    }
    DrawTypes();
    DrawLayouts();
    if (old.direction != Direction::kBackwardData && random_->Chance(0.5)) DrawBias();
    if (old.direction == Direction::kForward || old.direction == Direction::kForwardTraining) {
      if (random_->Chance(HasByteInputs() ? 0.7 : 0.15)) DrawQuantization();
      DrawPostOps();
    }
    return traits_;
  }

 private:
  static bool IsByte(DataType type) { return type == DataType::kS8 || type == DataType::kU8; }
  static bool IsHalf(DataType type) { return type == DataType::kF16 || type == DataType::kBf16; }
  bool HasByteInputs() const { return IsByte(traits_.src_type) && IsByte(traits_.wei_type); }

  DataType DrawTypeOfSameSize(DataType type) {
    if (IsHalf(type)) return random_->OneOf({DataType::kF16, DataType::kBf16});
    if (IsByte(type)) return random_->OneOf({DataType::kS8, DataType::kU8});
    return type;
  }

  DataType DrawFloatType() {
    return random_->OneOf({DataType::kF32, DataType::kF32, DataType::kF16, DataType::kBf16});
  }

  DataType DrawAnyType() {
    if (random_->Chance(HasByteInputs() ? 0.35 : 0.8)) return DrawFloatType();
    return random_->OneOf({DataType::kS8, DataType::kU8, DataType::kS32});
  }

  void DrawTypes() {
    const bool is_data = traits_.direction == Direction::kBackwardData;
    const bool is_weights = traits_.direction == Direction::kBackwardWeights;
    DataType& a = is_data ? traits_.dst_type : traits_.src_type;
    DataType& b = is_weights ? traits_.dst_type : traits_.wei_type;
    DataType& c = is_data ? traits_.src_type : is_weights ? traits_.wei_type : traits_.dst_type;
    a = DrawTypeOfSameSize(a);
    b = IsHalf(a) && IsHalf(b) ? a : DrawTypeOfSameSize(b);
    if (IsByte(b) && random_->Chance(0.7)) b = DataType::kS8;
    c = random_->Chance(0.5) ? a : is_data || is_weights ? DrawFloatType() : DrawAnyType();
  }

  Layout DrawTag(std::initializer_list<const char*> tags) {
    return *Layout::Parse(random_->OneOf(tags));
  }

  Layout DrawReorderLayout() {
    return DrawTag({"abcdef", "acdebf", "adefcb", "adefbc", "abcdfe", "fedcba", "aBcdef16b",
                    "aBCdef4c8b", "ABcdef2b4a4b"});
  }

  Layout DrawMatrixLayout(int rank) {
    const int style = DrawIndex({5, 3, 1}, random_);
    if (style < 2) return style == 0 ? Layout::Plain() : TransposedLayout(rank);
    const char row = static_cast<char>('a' + rank - 2);
    const char column = static_cast<char>(row + 1);
    const auto capital = [](char letter) { return static_cast<char>(std::toupper(letter)); };
    return *Layout::Parse(std::string("abcd").substr(0, rank - 2) +
                          std::string{capital(column), capital(row), '4', row, '8', column});
  }

  void DrawLayouts() {
    const bool is_left_open = random_->Chance(0.3);
    const internal::TensorList tensors = internal::TensorsOf(like_);
    int activation_rank = 0;
    for (const internal::TensorInfo& tensor : tensors) {
      if (tensor.kernel_name == "src") activation_rank = tensor.rank;
    }
    for (const internal::TensorInfo& tensor : tensors) {
      Layout* layout = nullptr;
      if (tensor.name.ends_with("src")) layout = &traits_.src_layout;
      if (tensor.name.ends_with("wei")) layout = &traits_.wei_layout;
      if (tensor.name.ends_with("dst")) layout = &traits_.dst_layout;
      if (layout == nullptr || tensor.strides != Extents{}) continue;
      if (is_left_open || random_->Chance(0.25)) {
        *layout = Layout();
      } else if (is_matmul_) {
        *layout = DrawMatrixLayout(tensor.rank);
      } else if (layout != &traits_.wei_layout) {
        *layout = DrawTag({"abx", "abx", "axb", "axb", "axb", "aBx8b", "aBx16b", "ABx2a4b"});
      } else if (tensor.rank > activation_rank) {
        *layout = DrawTag({"abx", "abxc", "axcb", "xcab", "aBCx4c8b", "Abcx8a"});
      } else {
        *layout = DrawTag({"abx", "axb", "xba", "ABx8b8a", "Axb16a", "ABx2b8a4b"});
      }
    }
  }

  Granularity DrawGranularity() {
    using enum Granularity;
    if (is_matmul_) return random_->OneOf({kCommon, kPerChannel, kPerTensor, kPerRow, kPerMatrix});
    return random_->OneOf({kCommon, kPerChannel, kPerTensor, kPerChannel});
  }

  void DrawBias() {
    const bool is_gradient = traits_.direction == Direction::kBackwardWeights;
    traits_.bias_type = is_gradient ? DrawFloatType() : DrawAnyType();
    if (is_matmul_ && random_->Chance(0.5)) traits_.bias_granularity = DrawGranularity();
  }

  template <typename T>
  void DrawQuantity(std::initializer_list<T> values, bool may_vary, Quantization<T>* quantity) {
    const int style = DrawIndex({1, 1, may_vary ? 1.0 : 0.0}, random_);
    if (style == 1) *quantity = {Granularity::kCommon, random_->OneOf(values)};
    if (style == 2) quantity->granularity = Granularity::kPerChannel;
  }

  void DrawQuantization() {
    DrawQuantity({0.25f, 0.03f, 1.5f}, false, &traits_.src_scale);
    DrawQuantity({0.5f, 0.007f, 2.0f}, true, &traits_.wei_scale);
    DrawQuantity({0.5f, 0.3f, 4.0f}, true, &traits_.dst_scale);
    if (!HasByteInputs()) return;
    DrawQuantity({1, 3, traits_.src_type == DataType::kU8 ? 128 : -20}, false,
                 &traits_.src_zero_point);
    DrawQuantity({2, -3, 17}, true, &traits_.dst_zero_point);
  }

  void DrawPostOps() {
    const int count = DrawIndex({35, 25, 15, 10, 5, 5, 5}, random_);
    bool has_sum = false;
    for (int i = 0; i < count; ++i) {
      PostOp& op = traits_.post_ops[i];
      op.kind = static_cast<PostOpKind>(
          random_->Between(static_cast<int>(has_sum ? PostOpKind::kRelu : PostOpKind::kSum),
                           static_cast<int>(PostOpKind::kMul)));
      if (op.kind == PostOpKind::kAdd || op.kind == PostOpKind::kMul) {
        op.operand_type = DrawAnyType();
        op.granularity = DrawGranularity();
        continue;
      }
      op.scale = random_->OneOf({1.0f, 1.0f, 0.5f, 1.25f});
      if (op.kind == PostOpKind::kRelu) op.alpha = random_->OneOf({0.0f, 0.1f});
      if (op.kind == PostOpKind::kSwish) op.alpha = random_->OneOf({1.0f, 1.702f});
      if (op.kind == PostOpKind::kClip) {
        op.alpha = random_->OneOf({0.0f, -2.5f, -10.0f});
        op.beta = random_->OneOf({6.0f, 20.0f});
      }
      if (op.kind == PostOpKind::kSum) {
        has_sum = true;
        if (IsByte(traits_.dst_type)) op.beta = random_->OneOf({0.0f, 3.0f});
      }
    }
  }

  const Problem& like_;
  bool is_matmul_;
  internal::Random* random_;
  Traits traits_;
};

Traits DrawBatchNormTraits(const Problem& like, internal::Random* random) {
  Traits traits = like.traits();
  if (internal::ElementBits(traits.src_type) == 16) {
    traits.src_type = traits.dst_type = random->OneOf({DataType::kF16, DataType::kBf16});
  }
  const bool is_full = random->Chance(0.7);
  traits.direction = traits.direction <= Direction::kForwardTraining
                         ? (is_full ? Direction::kForwardTraining : Direction::kForward)
                         : (is_full ? Direction::kBackward : Direction::kBackwardData);
  traits.src_layout =
      *Layout::Parse(random->OneOf({"any", "abx", "abx", "axb", "axb", "aBx8b", "ABx2a4b"}));
  const int fusion = DrawIndex({1, 1, 1}, random);
  traits.batch_norm = {random->Chance(0.25), random->Chance(0.7), random->Chance(0.7), fusion == 1,
                       fusion == 2};
  return traits;
}

}  // namespace

Traits DrawTraits(const Problem& like, internal::Random* random) {
  if (internal::IsCustom(like)) return like.traits();
  if (!internal::OperationOf(like).flag_names.empty()) return DrawBatchNormTraits(like, random);
  constexpr int kMostAttempts = 32;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Traits traits = TraitsDraw(like, random).Draw();
    const Result<Problem> problem = internal::WithTraits(like, traits);
    if (problem.ok() && internal::RequirementsOf(*problem) == internal::RequirementsOf(like)) {
      return traits;
    }
  }
  return like.traits();
}

}  // namespace planreg::importer
