#include "lib/store/snapshot.h"

#include <algorithm>
#include <cmath>

namespace planreg {
namespace internal {
namespace {

template <typename Table>
Result<const Table*> ReadRecord(const SealedFile& file, const RecordKey& key) {
  const std::string_view bytes = file.Find(key);
  if (bytes.empty()) return Error(StatusCode::kDamaged, "its record is missing");
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  // The verifier checks alignment only relative to the start, and asserts on a huge buffer.
  if (reinterpret_cast<uintptr_t>(data) % 8 != 0 || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flatbuffers::Verifier(data, bytes.size()).VerifyBuffer<Table>(nullptr)) {
    return Error(StatusCode::kDamaged, "its record is malformed");
  }
  return flatbuffers::GetRoot<Table>(data);
}

Result<Family> ReadFamily(const SealedFile& file, std::string_view id) {
  PLANREG_ASSIGN(const auto* stored, ReadRecord<schema::Family>(file, FamilyKey(id)));
  if (View(stored->id()) != id) return Error(StatusCode::kDamaged, "it is under the wrong key");
  if (!IsAligned(stored->program()))
    return Error(StatusCode::kDamaged, "its program is misaligned");
  schema::FamilyT record;
  stored->UnPackTo(&record);
  return Family::Load(std::move(record));
}

}  // namespace

Result<std::shared_ptr<const Snapshot>> Snapshot::Open(const std::string& path) {
  auto snapshot = std::make_shared<Snapshot>();
  PLANREG_ASSIGN(snapshot->file_, SealedFile::Open(path));
  PLANREG_TRY(At(path + ": damaged registry", snapshot->Load()));
  return std::shared_ptr<const Snapshot>(std::move(snapshot));
}

Status Snapshot::Load() {
  PLANREG_ASSIGN(catalog_, At("catalog", ReadRecord<schema::Catalog>(file_, CatalogKey())));
  if (catalog_->format_version() == 0 || catalog_->format_version() > kFormatVersion) {
    return Error(StatusCode::kDamaged, "its catalog has format version {}, unlike its seal",
                 catalog_->format_version());
  }
  if (View(catalog_->key_encoding()) != kKeyEncoding) {
    return Error(StatusCode::kDamaged, "its keys are encoded as '{}', not '{}'",
                 View(catalog_->key_encoding()), kKeyEncoding);
  }
  for (const schema::Device* stored : Items(catalog_->devices())) {
    schema::DeviceT device;
    stored->UnPackTo(&device);
    const std::string_view previous = devices_.empty() ? std::string_view() : devices_.back().name;
    if (device.name <= previous || !(device.launch_ns >= 0 && std::isfinite(device.launch_ns))) {
      return Error(StatusCode::kDamaged, "device '{}' is malformed or out of order", device.name);
    }
    devices_.push_back(ToDeviceInfo(device));
    for (const auto& note : device.notes)
      notes_.push_back({device.name, note->operation, note->text});
  }
  for (const flatbuffers::String* id : Items(catalog_->families())) {
    PLANREG_ASSIGN(Family family, At("family " + id->str(), ReadFamily(file_, View(id))));
    families_.push_back(std::move(family));
  }
  for (const schema::BucketName* name : Items(catalog_->buckets())) {
    if (const Status status = LoadBucket(*name); !status.ok()) {
      return At(Describe(RequirementsOf(*name)), status);
    }
  }
  return {};
}

Status Snapshot::LoadBucket(const schema::BucketName& name) {
  const std::string_view device = View(name.device());
  const Requirements requirements = RequirementsOf(name);
  StoredBucket bucket;
  PLANREG_ASSIGN(bucket.record, ReadRecord<schema::Bucket>(file_, BucketKey(device, requirements)));
  PLANREG_ASSIGN(bucket.samples,
                 ReadRecord<schema::Samples>(file_, SamplesKey(device, requirements)));
  if (!bucket.record->name() || bucket.device() != device ||
      bucket.requirements() != requirements) {
    return Error(StatusCode::kDamaged, "it is under the wrong key");
  }
  if (std::none_of(devices_.begin(), devices_.end(),
                   [&](const DeviceInfo& known) { return known.name == device; })) {
    return Error(StatusCode::kDamaged, "its device is missing");
  }
  for (const schema::Group* group : Items(bucket.record->groups())) {
    const auto family = std::find_if(families_.begin(), families_.end(), [&](const Family& known) {
      return known.record.id == View(group->family());
    });
    if (family == families_.end() || family->record.signature != requirements.signature) {
      return Error(StatusCode::kDamaged, "family {} is missing", View(group->family()));
    }
    bucket.families.push_back(&*family);
  }
  PLANREG_TRY(ValidateBucket(&bucket));
  buckets_.push_back(std::move(bucket));
  return {};
}

}  // namespace internal

Registry::Registry(std::shared_ptr<const internal::Snapshot> snapshot)
    : snapshot_(std::move(snapshot)) {}

Result<Registry> Registry::Open(const std::string& path) {
  PLANREG_ASSIGN(auto snapshot, internal::Snapshot::Open(path));
  return Registry(std::move(snapshot));
}

const std::vector<DeviceInfo>& Registry::devices() const { return snapshot_->devices(); }
const std::vector<OperationNote>& Registry::notes() const { return snapshot_->notes(); }

}  // namespace planreg
