// Refuses what would take a bucket past its limits, before any fit.

#include "importer/writer/bucket_program.h"
#include "importer/writer/contents.h"
#include "lib/base/error.h"
#include "lib/select/bucket_index.h"

namespace planreg::internal {
namespace {

// The rest of the operations that a lookup can hold are kept for the models.
constexpr size_t kMaxAddedOperations = ScalarProgram::kMaxSlots - 256;

// Counting operations lays out the whole bucket. So it is done only once the expressions that were
// added since the last count could have used up the room that it found.
template <typename Compile, typename Apply>
Status CheckRoomForExpressions(DraftBucket* bucket, const Compile& compile, const Apply& apply) {
  if (!bucket->added_expressions)
    bucket->added_expressions = std::make_shared<BucketProgram>(bucket->name.signature);
  const bool has_compiled = compile(bucket->added_expressions.get()).ok();
  if (has_compiled && bucket->added_expressions->size() <= bucket->safe_expression_count) return {};
  if (!has_compiled)
    bucket->added_expressions = std::make_shared<BucketProgram>(bucket->name.signature);
  DraftBucket trial = *bucket;
  apply(&trial);
  bucket->safe_expression_count = 0;
  PLANREG_ASSIGN(const size_t count, CountOperations(trial));
  bucket->safe_expression_count = bucket->added_expressions->size() + kMaxAddedOperations - count;
  return {};
}

Status TooMany(const DraftBucket& bucket, size_t limit, std::string_view things) {
  return Error(StatusCode::kLimitExceeded, "{} would have more than {} {}",
               Describe(RequirementsOf(bucket.name)), limit, things);
}

}  // namespace

Result<size_t> CountOperations(const DraftBucket& bucket) {
  if (bucket.kernels.size() > kMaxDescriptorsInBucket)
    return TooMany(bucket, kMaxDescriptorsInBucket, "kernels");
  const std::string place = Describe(RequirementsOf(bucket.name));
  PLANREG_ASSIGN(const auto record, At(place, EncodeBucket(bucket)));
  if (record->groups.size() > kMaxGroupsInBucket) {
    return TooMany(bucket, kMaxGroupsInBucket, "families or sets of parameter names");
  }
  StoredBucket stored;
  for (const auto& group : record->groups) {
    stored.families.push_back(bucket.groups.at(group->family).family.get());
    // They may be out of date.
    group->residual.reset();
    for (const auto& descriptor : group->descriptors) descriptor->model.reset();
  }
  PLANREG_ASSIGN(stored.program, Program::Load(*record->program, bucket.name.signature, 0, 0));
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Bucket::Pack(builder, record.get()));
  stored.record = flatbuffers::GetRoot<schema::Bucket>(builder.GetBufferPointer());
  const BucketSource source{.bucket = &stored, .facts = FactsOf({})};
  PLANREG_ASSIGN(const BucketIndex index, At(place, BucketIndex::Create({&source, 1})));
  if (index.scalars.size() <= kMaxAddedOperations) return index.scalars.size();
  return TooMany(bucket, kMaxAddedOperations, "distinct operations in its reqs and pins");
}

Status CheckRoomForKernel(const std::shared_ptr<const Family>& family,
                          const schema::DescriptorT& descriptor, DraftBucket* bucket) {
  if (bucket->kernels.size() >= kMaxDescriptorsInBucket &&
      !bucket->kernels.contains(descriptor.name)) {
    return TooMany(*bucket, kMaxDescriptorsInBucket, "kernels");
  }
  if (!bucket->groups.contains(family->record.id)) bucket->safe_expression_count = 0;
  return CheckRoomForExpressions(
      bucket,
      [&](BucketProgram* program) {
        schema::DescriptorT copy = descriptor;
        return program->Add(*family, {}, &copy);
      },
      [&](DraftBucket* trial) {
        AdoptFamily(family, trial);
        DraftKernel& kernel = trial->kernels[descriptor.name];
        kernel.family_id = family->record.id;
        kernel.descriptor = descriptor;
      });
}

Status CheckRoomForPin(const std::string& condition, DraftBucket* bucket) {
  return CheckRoomForExpressions(
      bucket, [&](BucketProgram* program) { return program->AddCondition(condition).status(); },
      [&](DraftBucket* trial) { trial->range_pins[condition]; });
}

}  // namespace planreg::internal
