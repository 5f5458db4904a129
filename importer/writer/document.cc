#include "importer/writer/document.h"

#include <sys/mman.h>

#include "lib/base/file.h"
#include "planreg/selector.h"

namespace planreg::internal {
namespace {

template <typename Native>
std::string PackRecord(const Native& native) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Native::TableType::Pack(builder, &native));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

Result<Registry> OpenAndCheck(const std::string& bytes) {
  const FileDescriptor copy(memfd_create("planreg-check", MFD_CLOEXEC));
  if (!copy.is_open() || !WriteAll(copy.get(), bytes)) return SystemError("write", "a memory file");
  const std::string path = copy.path();
  Result<Registry> registry = Registry::Open(path);
  if (!registry.ok()) {
    const std::string& message = registry.status().message();
    return Status{registry.status().code(),
                  message.substr(message.starts_with(path) ? path.size() + 2 : 0)};
  }
  for (const StoredBucket& bucket : RegistryAccess::Of(*registry).buckets()) {
    PLANREG_TRY(ReadSampledProblems(bucket).status());
  }
  for (const DeviceInfo& device : registry->devices()) {
    PLANREG_TRY(Selector::Create(*registry, {.device = device, .cache_bytes = 0}).status());
  }
  return registry;
}

}  // namespace

schema::DocumentT ReadDocument(const Snapshot& snapshot) {
  schema::DocumentT document;
  document.format_version = snapshot.catalog().format_version();
  for (const schema::Device* device : Items(snapshot.catalog().devices())) {
    document.devices.emplace_back(device->UnPack());
  }
  for (const Family& family : snapshot.families()) {
    document.families.push_back(std::make_unique<schema::FamilyT>(family.record));
  }
  for (const StoredBucket& bucket : snapshot.buckets()) {
    document.buckets.emplace_back(bucket.record->UnPack());
    document.samples.emplace_back(bucket.samples->UnPack());
  }
  if (snapshot.catalog().pack()) document.pack.reset(snapshot.catalog().pack()->UnPack());
  return document;
}

Result<std::string> SealDocument(const schema::DocumentT& document) {
  if (document.format_version == 0 || document.format_version > kFormatVersion) {
    return Error(StatusCode::kUnsupported,
                 "format version {} cannot be written; this release writes 1 to {}",
                 document.format_version, kFormatVersion);
  }
  if (document.samples.size() != document.buckets.size()) {
    return Invalid("there must be one samples record for each bucket");
  }
  schema::CatalogT catalog;
  catalog.format_version = document.format_version;
  catalog.key_encoding = kKeyEncoding;
  if (document.pack) catalog.pack = std::make_unique<schema::PackingT>(*document.pack);
  std::map<RecordKey, std::string> records;
  for (const auto& device : document.devices) {
    catalog.devices.push_back(std::make_unique<schema::DeviceT>(*device));
  }
  for (const auto& family : document.families) {
    catalog.families.push_back(family->id);
    records[FamilyKey(family->id)] = PackRecord(*family);
  }
  for (size_t i = 0; i < document.buckets.size(); ++i) {
    const schema::BucketNameT* name = document.buckets[i]->name.get();
    if (!name) return Invalid("a bucket has no name");
    catalog.buckets.push_back(std::make_unique<schema::BucketNameT>(*name));
    records[BucketKey(name->device, RequirementsOf(*name))] = PackRecord(*document.buckets[i]);
    records[SamplesKey(name->device, RequirementsOf(*name))] = PackRecord(*document.samples[i]);
  }
  records[CatalogKey()] = PackRecord(catalog);
  return SealRecords(records, document.format_version);
}

Result<CheckedRegistry> SealAndCheck(const schema::DocumentT& document) {
  PLANREG_ASSIGN(std::string bytes, SealDocument(document));
  PLANREG_ASSIGN(Registry registry, OpenAndCheck(bytes));
  return CheckedRegistry{std::move(bytes), std::move(registry)};
}

Status PublishDocument(const schema::DocumentT& document, const std::string& path) {
  PLANREG_ASSIGN(const CheckedRegistry checked, At("cannot write " + path, SealAndCheck(document)));
  return ReplaceFile(path, checked.bytes);
}

}  // namespace planreg::internal
