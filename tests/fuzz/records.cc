// The input is a list of edits to the records of a valid registry, which is then sealed again.
#include <cmath>
#include <cstring>
#include <limits>

#include "lib/base/file.h"
#include "lib/store/snapshot.h"
#include "planreg/writer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/targets.h"

namespace planreg::fuzz {
namespace {

struct RecordEdit {
  uint8_t record;
  uint8_t offset_low;
  uint8_t offset_high;
  uint8_t kind;
  uint8_t value;
};

struct IntactRegistry {
  struct Record {
    size_t start;
    size_t size;
    uint32_t questions;  // A bit for each one whose answer may depend on it.
  };
  struct Question {
    std::string device;
    Problem problem;
  };

  std::string bytes;
  std::vector<Record> records;
  std::vector<Question> questions;

  explicit IntactRegistry(const std::string& path)
      : bytes(Expected(internal::ReadWholeFile(path, 1 << 20))) {
    // Between them they reach pins, measured results, reorders, a residual and every bucket.
    for (const auto& [device, text] : {std::pair("gpu", "matmul 100x300:300x200"),
                                       {"gpu", "matmul 9x9:9x9"},
                                       {"gpu", "conv --dir=FWD_I --stag=abx mb2ic8ih10oc40kh3"},
                                       {"other", "matmul 6000x64:64x64"},
                                       {"other", "softmax rows64cols1000"}}) {
      questions.push_back({device, Expected(Problem::Parse(text))});
    }
    const internal::SealedFile file = Expected(internal::SealedFile::Open(path));
    const auto add_record = [&](const internal::RecordKey& key, uint32_t affected) {
      records.push_back({bytes.find(file.Find(key)), file.Find(key).size(), affected});
    };
    add_record(internal::CatalogKey(), UINT32_MAX);
    const auto snapshot = Expected(internal::Snapshot::Open(path));
    for (const auto& bucket : snapshot->buckets()) {
      const uint32_t affected = QuestionsFor(bucket);
      add_record(internal::BucketKey(bucket.device(), bucket.requirements()), affected);
      add_record(internal::SamplesKey(bucket.device(), bucket.requirements()), 0);
      for (const internal::Family* family : bucket.families) {
        add_record(internal::FamilyKey(family->record.id), affected);
      }
    }
  }

  uint32_t QuestionsFor(const internal::StoredBucket& bucket) const {
    const std::string_view signature = bucket.requirements().signature;
    uint32_t bits = 0;
    for (size_t i = 0; i < questions.size(); ++i) {
      if (questions[i].device == bucket.device() &&
          internal::RequirementsOf(questions[i].problem).signature ==
              (signature == "reorder" ? "conv" : signature)) {
        bits |= 1U << i;
      }
    }
    return bits;
  }
};

// Records start at a multiple of 8 and have such a length, so an aligned number lies inside.
template <typename Number>
void Overwrite(char* record, size_t offset, Number number) {
  std::memcpy(record + offset / sizeof number * sizeof number, &number, sizeof number);
}

template <typename Real>
Real AwkwardNumber(uint8_t choice) {
  using Limits = std::numeric_limits<Real>;
  const Real numbers[] = {Limits::quiet_NaN(),
                          Limits::infinity(),
                          Limits::max(),
                          Limits::min(),
                          0,
                          0.5,
                          0x1p31,
                          0x1p52,
                          0x1p64};
  return (choice % 2 == 0 ? 1 : -1) * numbers[choice / 2 % std::size(numbers)];
}

void ApplyEdit(const RecordEdit& edit, char* record, size_t size) {
  const size_t offset = (edit.offset_low + 256 * edit.offset_high) % size;
  switch (edit.kind % 6) {
    case 0:
      return Overwrite<uint8_t>(record, offset, record[offset] + edit.value);
    case 1:
      return Overwrite<uint8_t>(record, offset, edit.value);
    case 2:
      return Overwrite<uint16_t>(record, offset, edit.value);
    case 3:
      return Overwrite<uint32_t>(record, offset, edit.value % 8);
    case 4:
      return Overwrite(record, offset, AwkwardNumber<float>(edit.value));
    default:
      return Overwrite(record, offset, AwkwardNumber<double>(edit.value));
  }
}

// What a merge or a further build does. The new timing has the smallest bucket refitted.
void Rewrite(const std::string& path, const IntactRegistry::Question& question) {
  const Result<Writer> read = Writer::Open(path);
  Writer writer;
  if (!IsAccepted(read.status()) || !IsAccepted(writer.Merge(*read))) return;
  IsAccepted(writer.AddTiming(question.device, "rows_t128", question.problem, {4000}));
  IsAccepted(writer.Publish(ScratchFolder() / "rewritten.reg"));
}

}  // namespace

bool FuzzRecords(std::string_view input) {
  static const IntactRegistry intact(PLANREG_SOURCE_DIR "/tests/lib/store/format_1_full.reg");
  std::string bytes = intact.bytes;
  uint32_t affected = 0;
  for (RecordEdit edit; input.size() >= sizeof edit; input.remove_prefix(sizeof edit)) {
    std::memcpy(&edit, input.data(), sizeof edit);
    const IntactRegistry::Record& record = intact.records[edit.record % intact.records.size()];
    ApplyEdit(edit, &bytes[record.start], record.size);
    affected |= record.questions;
  }
  const size_t sealed_size = bytes.size() - sizeof(internal::Seal::checksum);
  Overwrite(bytes.data(), sealed_size, internal::HashBytes({bytes.data(), sealed_size}).low);

  const std::string path = WriteScratchFile("edited.reg", bytes);
  const Result<Registry> registry = Registry::Open(path);
  if (!IsAccepted(registry.status())) {
    Expect(registry.status().code() == StatusCode::kDamaged, "an invalid record is damage");
    return false;
  }
  for (size_t i = 0; i < intact.questions.size(); ++i) {
    if ((affected >> i & 1) == 0) continue;
    const auto& [device, problem] = intact.questions[i];
    const auto selector = Selector::Create(*registry, {.device = {device}, .cache_bytes = 4096});
    if (!IsAccepted(selector.status())) return false;
    UseSelector(*selector, problem);
  }
  // Writing is slow, so only some inputs ask for it, by the length that is left over.
  if (input.size() == sizeof(RecordEdit) - 1) Rewrite(path, intact.questions.back());
  return true;
}

}  // namespace planreg::fuzz
