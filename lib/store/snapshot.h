#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/store/family.h"
#include "lib/store/records.h"
#include "lib/store/sealed_file.h"
#include "planreg/registry.h"

namespace planreg {
namespace internal {

struct StoredBucket {
  const schema::Bucket* record = nullptr;
  const schema::Samples* samples = nullptr;
  Program program;
  std::vector<const Family*> families;  // One for each group.

  std::string_view device() const { return View(record->name()->device()); }
  Requirements requirements() const { return RequirementsOf(*record->name()); }
};

// An open registry. Every record that a lookup can reach has been validated, so lookups check
// nothing.
class Snapshot {
 public:
  static Result<std::shared_ptr<const Snapshot>> Open(const std::string& path);

  const std::vector<DeviceInfo>& devices() const { return devices_; }
  const std::vector<OperationNote>& notes() const { return notes_; }
  const std::vector<Family>& families() const { return families_; }
  const std::vector<StoredBucket>& buckets() const { return buckets_; }
  const schema::Catalog& catalog() const { return *catalog_; }
  size_t size_bytes() const { return file_.size_bytes(); }
  uint64_t checksum() const { return file_.checksum(); }

 private:
  Status Load();
  Status LoadBucket(const schema::BucketName& name);

  SealedFile file_;
  const schema::Catalog* catalog_ = nullptr;
  std::vector<DeviceInfo> devices_;
  std::vector<OperationNote> notes_;
  std::vector<Family> families_;
  std::vector<StoredBucket> buckets_;
};

// Fills in the bucket's program, and checks its record against that and its families.
Status ValidateBucket(StoredBucket* bucket);

// The problems of the bucket's samples, in order. Opening a registry does not look at samples, so
// this checks them, and fails with kDamaged.
Result<std::vector<Problem>> ReadSampledProblems(const StoredBucket& bucket);

}  // namespace internal

struct RegistryAccess {
  static const internal::Snapshot& Of(const Registry& registry) { return *registry.snapshot_; }
};

}  // namespace planreg
