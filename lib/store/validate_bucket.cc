#include <algorithm>
#include <cmath>

#include "lib/model/residual.h"
#include "lib/problem/tensors.h"
#include "lib/store/regions.h"
#include "lib/store/snapshot.h"

namespace planreg::internal {
namespace {

Status BadBucket(std::string_view cause) { return Error(StatusCode::kDamaged, "{}", cause); }

template <typename T>
bool AreAllFinite(const flatbuffers::Vector<T>* items) {
  const std::span<const T> values = Span(items);
  return std::all_of(values.begin(), values.end(), [](T value) { return std::isfinite(value); });
}

Status ValidateDescriptor(const schema::Descriptor& descriptor, const Family& family,
                          const schema::Group& group, const Program& program) {
  if (!IsAligned(descriptor.parameters()) ||
      Span(descriptor.parameters()).size() != family.record.parameters.size() ||
      !AreAllFinite(descriptor.parameters())) {
    return BadBucket("its parameters do not match its family");
  }
  for (const schema::TypedParameter* parameter : Items(descriptor.typed_parameters())) {
    if (parameter->type() > schema::ValueType::MAX || !std::isfinite(parameter->real()))
      return BadBucket("a parameter is malformed");
  }
  for (const schema::Region* region : Items(descriptor.regions())) {
    PLANREG_TRY(Region::Load(*region, family.record.signature).status());
  }
  if (descriptor.state() > schema::State::MAX) return BadBucket("unknown state");
  const auto layouts = Span(descriptor.layouts());
  uint16_t last_node = std::max(descriptor.fits(), descriptor.workspace_bytes());
  for (const uint16_t node : layouts) last_node = std::max(last_node, node);
  for (const auto* req : Items(descriptor.reqs())) last_node = std::max(last_node, req->node());
  if (last_node >= program.size() || (!layouts.empty() && layouts.size() != kSlotCount)) {
    return BadBucket("an expression is missing");
  }
  const schema::Model* model = descriptor.model();
  if (model && (Span(model->coefficients()).size() != family.record.coefficient_count ||
                Span(model->range_low()).size() != family.record.range.size() ||
                Span(model->range_high()).size() != family.record.range.size() ||
                (group.residual() && model->residual_index() >= group.residual_kernels()))) {
    return BadBucket("its model does not match its family");
  }
  if (model && !AreAllFinite(model->coefficients())) {
    return BadBucket("its model has a weight that is not finite");
  }
  return {};
}

Status ValidateExactResults(const schema::ExactResults& exact,
                            std::span<const size_t> group_sizes) {
  if (!IsAligned(exact.problems())) return BadBucket("exact results are misaligned");
  const auto measured = Span(exact.measured());
  for (const schema::Measured& entry : measured) {
    if (entry.group() >= group_sizes.size() || entry.descriptor() >= group_sizes[entry.group()] ||
        !(entry.time_ns() > 0 && std::isfinite(entry.time_ns()))) {
      return BadBucket("an exact result is malformed");
    }
  }
  const size_t canonical_bytes = Span(exact.canonical()).size();
  Hash128 previous;
  for (const schema::ExactProblem& problem : Span(exact.problems())) {
    const Hash128 key{problem.key_high(), problem.key_low()};
    if (key <= previous ||
        size_t{problem.canonical_start()} + problem.canonical_size() > canonical_bytes ||
        size_t{problem.measured_start()} + problem.measured_size() > measured.size()) {
      return BadBucket("the index of exact results is malformed");
    }
    previous = key;
  }
  return {};
}

}  // namespace

Status ValidateBucket(StoredBucket* bucket) {
  const schema::Bucket& record = *bucket->record;
  if (!IsAligned(bucket->samples->programs())) return BadBucket("its samples are misaligned");
  if (!record.program()) return BadBucket("its program is missing");
  if (!IsAligned(record.program())) return BadBucket("its program is misaligned");
  schema::ProgramT program;
  record.program()->UnPackTo(&program);
  PLANREG_ASSIGN(bucket->program, Program::Load(program, bucket->requirements().signature, 0, 0));

  std::vector<size_t> group_sizes;
  size_t descriptor_count = 0;
  for (const schema::Group* group : Items(record.groups())) {
    const Family& family = *bucket->families[group_sizes.size()];
    const size_t size = Items(group->descriptors()).size();
    std::string_view previous;
    for (const schema::Descriptor* descriptor : Items(group->descriptors())) {
      const std::string_view name = View(descriptor->name());
      if (name <= previous) return BadBucket("its kernels are unnamed, repeated or out of order");
      previous = name;
      PLANREG_TRY(At(name, ValidateDescriptor(*descriptor, family, *group, bucket->program)));
    }
    if (group->residual()) {
      PLANREG_TRY(ValidateResidual(*group->residual(), family.record.features.size(),
                                   group->residual_kernels()));
    }
    group_sizes.push_back(size);
    descriptor_count += size;
  }
  if (descriptor_count > kMaxDescriptorsInBucket || group_sizes.size() > kMaxGroupsInBucket) {
    return BadBucket("it has too many kernels");
  }
  for (const schema::Pin* pin : Items(record.pins())) {
    if (pin->condition() && pin->condition()->node() >= bucket->program.size()) {
      return BadBucket("a pin's condition is missing");
    }
  }
  return record.exact() ? ValidateExactResults(*record.exact(), group_sizes) : Status();
}

}  // namespace planreg::internal
