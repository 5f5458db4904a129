#include "lib/plan/resolve.h"

#include "lib/plan/steps.h"
#include "lib/problem/layout.h"
#include "lib/problem/trait_words.h"
#include "lib/select/ranking.h"
#include "lib/select/reorders.h"

namespace planreg::internal {
namespace {

BufferRole RoleOf(bool is_read, bool is_written) {
  if (!is_written) return BufferRole::kInput;
  return is_read ? BufferRole::kInputOutput : BufferRole::kOutput;
}

// Evaluates what a plan needs of the candidate's family, and returns that family.
const Family& EvaluateForPlan(const BucketIndex& bucket, const Lane& lane, const Problem& problem,
                              std::vector<double>* values) {
  const LaneGroup& group = bucket.groups[lane.group];
  const Family& family = *group.family;
  values->resize(std::max(values->size(), family.program.size()));
  family.program.Evaluate(family.plan_slice, InputsOf(*lane.descriptor, group.facts, &problem),
                          values->data());
  return family;
}

class Resolver {
 public:
  Resolver(const DeviceIndex& index, const BucketIndex& bucket, const Lane& lane,
           const Problem& problem, bool constant_weights, PlanData* plan)
      : index_(index),
        lane_(lane),
        problem_(problem),
        constant_weights_(constant_weights),
        plan_(plan),
        descriptor_(bucket.EvaluateOwnReqs(lane, problem, &plan->own_values)),
        family_(EvaluateForPlan(bucket, lane, problem, &plan->values)),
        tensors_(TensorsOf(problem)) {}

  Status Run() {
    if (!Holds(Value(family_.record.fits)) || !Holds(plan_->own_values[descriptor_.fits()])) {
      return Error(StatusCode::kNothingFits, "it does not fit the problem");
    }
    plan_->kernel = lane_.name;
    plan_->family = family_.record.name;
    plan_->payload = std::as_bytes(Span(descriptor_.payload()));
    for (size_t i = 0; i < family_.record.parameters.size(); ++i) {
      plan_->parameters.push_back(
          {family_.record.parameters[i], Span(descriptor_.parameters())[i]});
    }
    if (const std::vector<uint16_t>& tolerance = family_.record.tolerance; !tolerance.empty()) {
      plan_->relative_tolerance = Value(tolerance[0]);
      plan_->absolute_tolerance = Value(tolerance[1]);
    }
    PLANREG_TRY(AddTensors());
    PLANREG_TRY(AddCustomTensors());
    PLANREG_TRY(AddScratch());
    PLANREG_TRY(AddReorders(true));
    PLANREG_TRY(AppendSteps(family_, plan_->values.data(), plan_->bindings, false, plan_));
    PLANREG_TRY(AddReorders(false));
    LinkSteps(plan_);
    return {};
  }

 private:
  double Value(uint16_t node) const { return plan_->values[node]; }

  int AddBuffer(PlanBuffer buffer) {
    if (buffer.role == BufferRole::kScratch) {
      buffer.workspace_offset = plan_->workspace_bytes;
      plan_->workspace_bytes += AlignScratch(buffer.bytes);
    }
    plan_->buffers.push_back(buffer);
    return static_cast<int>(plan_->buffers.size()) - 1;
  }

  // The caller's tensors, then a copy of each that the kernels want in another layout. Binding i
  // is what the kernels get for tensor i.
  Status AddTensors() {
    const auto measured_layouts = Span(descriptor_.layouts());
    bool is_reordered[kSlotCount] = {};
    for (int slot = 0; slot < kSlotCount && tensors_.size > 0; ++slot) {
      const double wanted = Value(family_.record.layouts[slot]->node);
      const double code =
          measured_layouts.empty() ? wanted : plan_->own_values[measured_layouts[slot]];
      if (code != 0 && !IsKernelLayoutCode(code)) return Invalid("{} is not a layout", code);
      layouts_[slot] = Layout::FromCode(static_cast<uint64_t>(code));
      is_reordered[slot] = NeedsReorder(problem_, static_cast<Slot>(slot), wanted);
    }
    for (const TensorInfo& tensor : tensors_) {
      const bool has_layout = tensor.slot != Slot::kNone;
      Layout layout = has_layout ? layouts_[static_cast<int>(tensor.slot)] : Layout();
      // Nobody knows how an external kernel that was measured on `any` wants its tensor.
      const bool is_known = !layout.is_any() || !family_.record.is_external;
      if (layout.is_any()) layout = kRowMajorLayout;
      const Layout reported = !has_layout ? Layout::Plain()
                              : is_known || !KernelLayout(problem_, tensor.slot).is_any()
                                  ? UserLayout(problem_, tensor.slot, layout)
                                  : Layout();
      plan_->bindings.push_back(
          {tensor.kernel_name, AddBuffer({tensor.name, RoleOf(tensor.is_read, tensor.is_written),
                                          TensorBytes(problem_, tensor, layout), 0, tensor.type,
                                          reported, tensor.rank, tensor.dims})});
    }
    for (size_t i = 0; i < tensors_.size; ++i) {
      const TensorInfo& tensor = tensors_.items[i];
      if (tensor.slot == Slot::kNone || !is_reordered[static_cast<int>(tensor.slot)]) continue;
      plan_->bindings[i].buffer = AddBuffer(
          {.name = "reordered",
           .role =
               IsHoisted(tensor, constant_weights_) ? BufferRole::kConstant : BufferRole::kScratch,
           .bytes = ReorderedBytes(problem_, tensor, layouts_[static_cast<int>(tensor.slot)])});
    }
    return {};
  }

  Status AddCustomTensors() {
    for (const auto& tensor : family_.record.tensors) {
      PlanBuffer buffer{.name = tensor->name,
                        .role = RoleOf(tensor->is_read, tensor->is_written),
                        .layout = Layout::Plain()};
      const double type = Value(tensor->type);
      if (type == 0) continue;
      if (!(type > 0 && type <= static_cast<int>(DataType::kF4E3M0))) {
        return Invalid("tensor {} has no valid type", tensor->name);
      }
      buffer.type = static_cast<DataType>(type);
      double bits = ElementBits(buffer.type);
      for (const uint16_t node : tensor->shape) {
        bits *= Value(node);
        if (!(Value(node) >= 1 && bits < kIntegerLimit)) {
          return Invalid("tensor {} has no valid size", tensor->name);
        }
        buffer.dims[buffer.rank++] = static_cast<int64_t>(Value(node));
      }
      buffer.bytes = static_cast<uint64_t>(std::ceil(bits / 8));
      if (const std::vector<uint16_t>& range = tensor->range; !range.empty()) {
        plan_->input_ranges.push_back({plan_->buffers.size(), Value(range[0]), Value(range[1])});
      }
      plan_->bindings.push_back({tensor->name, AddBuffer(buffer)});
    }
    return {};
  }

  Status AddScratch() {
    const auto is_size = [](double bytes) { return bytes >= 0 && bytes < kIntegerLimit; };
    for (const auto& scratch : family_.record.scratch) {
      const double bytes = Value(scratch->node);
      if (!is_size(bytes)) return Invalid("scratch buffer {} has no valid size", scratch->name);
      if (bytes == 0) continue;
      plan_->bindings.push_back({scratch->name, AddBuffer({scratch->name, BufferRole::kScratch,
                                                           static_cast<uint64_t>(bytes)})});
    }
    const double own_bytes = plan_->own_values[descriptor_.workspace_bytes()];
    if (!is_size(own_bytes)) return Invalid("its workspace has no valid size");
    plan_->workspace_bytes += static_cast<uint64_t>(own_bytes);
    return {};
  }

  Status AddReorders(bool inward) {
    for (int i = 0; i < static_cast<int>(tensors_.size); ++i) {
      const TensorInfo& tensor = tensors_.items[i];
      const int copy = plan_->bindings[i].buffer;
      if (copy == i || !(inward ? tensor.is_read : tensor.is_written)) continue;
      const auto reorder =
          PickReorder(index_, problem_, tensor, layouts_[static_cast<int>(tensor.slot)], inward);
      if (!reorder) return Error(StatusCode::kNothingFits, "no kernel can reorder {}", tensor.name);
      const BucketIndex& bucket = *index_.FindBucket(reorder->problem);
      const Family& family = EvaluateForPlan(bucket, bucket.lanes[reorder->candidate.handle],
                                             reorder->problem, &plan_->reorder_values);
      const PlanData::Binding bindings[] = {{"src", inward ? i : copy}, {"dst", inward ? copy : i}};
      PLANREG_TRY(AppendSteps(family, plan_->reorder_values.data(), bindings,
                              IsHoisted(tensor, constant_weights_), plan_));
    }
    return {};
  }

  const DeviceIndex& index_;
  const Lane& lane_;
  const Problem& problem_;
  bool constant_weights_;
  PlanData* plan_;
  const schema::Descriptor& descriptor_;
  const Family& family_;
  const TensorList tensors_;
  Layout layouts_[kSlotCount];
};

}  // namespace

Status ResolvePlan(const DeviceIndex& index, const Problem& problem, const Candidate& candidate,
                   PlanData* plan) {
  plan->Clear();
  plan->packed = &index.packed;
  const BucketIndex* bucket = index.FindBucket(problem);
  const Lane* lane = bucket ? bucket->LaneOf(candidate) : nullptr;
  if (!lane) {
    return Invalid("the candidate was not selected by this selector for such a problem");
  }
  const bool constant_weights = (candidate.handle & kConstantWeightsFlag) != 0;
  const Status status = Resolver(index, *bucket, *lane, problem, constant_weights, plan).Run();
  if (!status.ok()) plan->Clear();
  return At(candidate.kernel, status);
}

}  // namespace planreg::internal
