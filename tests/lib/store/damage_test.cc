#include <cstring>

#include "importer/writer/document.h"
#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

// Has every kind of record but a residual.
const std::string& IntactBytes() {
  static const std::string bytes = [] {
    Writer writer = ConvWriter();
    RequireOk(writer.Merge(ProductWriter()));
    const Range range{"n", 1, 50};
    RequireOk(writer.SetPin("gpu", "plain", Product(8, 8, 8), {&range, 1}));
    RequireOk(writer.SetPin("gpu", "split", Product(9, 9, 9)));
    RequireOk(writer.AddTiming("gpu", "split", Product(100, 200, 300), {51000}));
    return BytesOf(std::move(writer));
  }();
  return bytes;
}

std::string Resealed(std::string bytes, uint64_t format_version) {
  internal::Seal seal{.format_version = format_version, .length = bytes.size() - sizeof seal};
  std::memcpy(&bytes[seal.length], &seal, sizeof seal);
  seal.checksum = internal::HashBytes({bytes.data(), bytes.size() - sizeof seal.checksum}).low;
  std::memcpy(&bytes[seal.length], &seal, sizeof seal);
  return bytes;
}

template <typename T, typename Matches>
T& FirstWhere(const std::vector<std::unique_ptr<T>>& items, Matches matches) {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const auto& item) { return matches(*item); });
  REQUIRE(found != items.end());
  return **found;
}

TEST_CASE("2,000 truncations and bit flips give 2,000 clean errors") {
  const TempFolder folder;
  internal::Random random(7);
  const int64_t size = std::ssize(IntactBytes());
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string bytes = IntactBytes();
    // The first and last bytes, which LMDB and the seal read, get a share of their own.
    const int64_t place = random.OneOf({random.Between(0, size - 1), random.Between(0, size - 1),
                                        random.Between(0, 159), size - random.Between(1, 40)});
    if (i % 2 == 0) {
      bytes.resize(place);
    } else {
      bytes[place] = static_cast<char>(bytes[place] ^ 1 << random.Between(0, 7));
    }
    const std::string path = folder.Write("damaged.reg", bytes);
    const StatusCode code = Registry::Open(path).status().code();
    refused += code == StatusCode::kDamaged || code == StatusCode::kNotARegistry ? 1 : 0;
    std::filesystem::remove(path);
  }
  CHECK(refused == 2000);
}

TEST_CASE("A registry of format 1 opens whole") {
  const std::string path = PLANREG_SOURCE_DIR "/tests/lib/store/format_1.reg";
  const Selector selector = Value(Selector::Create(Value(Registry::Open(path))));
  CHECK(selector.device() == TestDevice());
  CHECK(Ranked(selector, Product(100, 200, 300)) == "split:measured atomic aligned plain");
  CHECK(Ranked(selector, Product(9, 9, 9), {}, 1) == "split:pinned");
  CHECK(Ranked(selector, Product(64, 40, 64), {}, 2) == "plain:pinned atomic");
  const Problem conv = Parsed("conv --dir=FWD_I --stag=abx mb2ic8ih10oc40kh3");
  Plan plan;
  RequireOk(selector.Resolve(conv, Best(selector, conv, {.kernel = "tiled_64x64_k4_v4"}), &plan));
  CHECK(plan.steps().size() == 4);
  RequireOk(Writer::Open(path).status());
}

TEST_CASE("A registry of format 1 keeps its residuals, formulas, failures and own operations") {
  const std::string path = PLANREG_SOURCE_DIR "/tests/lib/store/format_1_full.reg";
  const TempFolder folder;
  RequireOk(Value(Writer::Open(path)).Publish(folder / "copy.reg"));
  for (const std::string& file : {path, folder / "copy.reg"}) {
    const Selector selector =
        Value(Selector::Create(Value(Registry::Open(file)), {.device = {"other"}}));
    CHECK(selector.device().calibration == Calibration{{"memory_read_gbps", 100}});
    CHECK(Ranked(selector, Product(20, 64, 64)) == "ragged even");
    CHECK(std::abs(Best(selector, Product(300, 64, 64)).time_ns - 5030) < 10);
    CHECK(Best(selector, Product(6000, 64, 64)).time_ns == 4500);
    const Problem rows = Parsed("softmax rows64cols1000");
    CHECK(Ranked(selector, rows) == "rows_t64:measured rows_t8:measured");
    CHECK(Ranked(selector, Parsed("softmax rows64cols5000")) == "rows_t8:extrapolated");
    CHECK(selector.Explain(rows).kernels.size() == 4);
    Plan plan;
    RequireOk(selector.Resolve(rows, Best(selector, rows), &plan));
    REQUIRE(plan.steps().size() == 1);
    CHECK(plan.steps()[0].global == std::array<size_t, 3>{64, 64, 1});
    CHECK(plan.buffers()[1].bytes == 4 * 64 * 1000);
  }
}

// The released regtool imported this file's table, whose columns were BLOCK_M, EVEN_K and mode.
TEST_CASE("A registry of format 1 answers for a user's operation in both spellings") {
  const std::string path = PLANREG_SOURCE_DIR "/tests/lib/store/format_1_own.reg";
  const Selector selector = Value(Selector::Create(Value(Registry::Open(path))));
  for (const char* text : {"rms_norm rows16cols4096", "rms_norm ROWS=16 cols=4096"})
    CHECK(Ranked(selector, Parsed(text)) == "narrow:measured wide:measured");
  for (const char* text : {"rms_norm rows900cols2000", "rms_norm cols=2000 rows=900"}) {
    CHECK(Ranked(selector, Parsed(text)) == "wide narrow");
    const Candidate best = Best(selector, Parsed(text));
    CHECK(selector.ConfigurationOf(Parsed(text), best)[0].name == "block_m");
    CHECK((selector.ConfigurationOf(Parsed(text), best).Find("BLOCK_M") == ParameterValue(128)));
  }
  const TempFolder folder;
  RequireOk(Value(Writer::Open(path)).Publish(folder / "copy.reg"));
  CHECK(RegistryAccess::Of(Value(Registry::Open(folder / "copy.reg"))).catalog().format_version() ==
        1);
}

TEST_CASE("A registry of format 2 keeps its labels, typed parameters and regions") {
  const Selector selector = Value(Selector::Create(
      Value(Registry::Open(PLANREG_SOURCE_DIR "/tests/lib/store/format_2_own.reg"))));
  const Problem gemm = Parsed("gemm M=16 N=128 K=4096 dtype=bf16");
  CHECK(Best(selector, gemm).source == Source::kMeasured);
  CHECK(Best(selector, gemm).time_ns == 12000);
  const Problem rms = Parsed("rms --dt=bf16 rows16cols4096");
  CHECK(
      (selector.ConfigurationOf(rms, Best(selector, rms)).Find("EVEN_K") == ParameterValue(true)));
  CHECK(Best(selector, Parsed("attn seq60head_dim64")).kernel == "big");
  CHECK(Best(selector, Parsed("attn seq60head_dim128")).kernel == "small");
}

TEST_CASE("The programs of a packed registry of format 2 keep their ids") {
  const Selector selector = Value(Selector::Create(
      Value(Registry::Open(PLANREG_SOURCE_DIR "/tests/lib/store/format_2_packed.reg")),
      {.device = {.name = "Another card", .compute_capability = 75},
       .allow_nearest_device = true,
       .api = Api::kCuda,
       .compilers = {false, false}}));
  const Problem problem = Parsed("matmul --wtag=ba 5x11:11x7");
  Plan plan;
  RequireOk(selector.Resolve(problem, Best(selector, problem), &plan));
  CHECK(std::ranges::count_if(plan.steps(), [](auto& step) { return !step.binary.empty(); }) == 3);
}

TEST_CASE("A file is of format 2 only if it uses something new") {
  const auto version_after = [](const std::function<Status(Writer&)>& change) {
    Writer writer;
    RequireOk(writer.AddDevice(TestDevice()));
    RequireOk(writer.AddKernel("gpu", {.name = "a", .typed_parameters = {{"x", 1}, {"y", 0.5}}}));
    RequireOk(writer.AddTiming("gpu", "a", Parsed("norm rows=1"), {100}));
    RequireOk(change(writer));
    const std::string bytes = BytesOf(std::move(writer));
    return bytes == Resealed(bytes, 1) ? 1 : bytes == Resealed(bytes, 2) ? 2 : 0;
  };
  const Problem rows = Parsed("norm rows2");
  const Problem none = Parsed("norm rows=0");
  const ExternalKernel typed{.name = "a", .typed_parameters = {{"x", 1.0}}};
  CHECK(version_after([&](Writer& w) { return w.AddTiming("gpu", "a", rows, {200}); }) == 1);
  CHECK(version_after([&](Writer& w) { return w.AddTiming("gpu", "a", none, {200}); }) == 2);
  CHECK(version_after([&](Writer& w) { return w.SetPin("gpu", "a", none); }) == 2);
  CHECK(version_after([&](Writer& w) { return w.AddKernel("gpu", typed, rows); }) == 2);
  CHECK(version_after([&](Writer& w) { return w.AddLocalFailure("gpu", "a", rows, ""); }) == 2);
  CHECK(version_after([&](Writer& w) { return w.SetNote("gpu", "norm", "x"); }) == 2);
  CHECK(version_after([&](Writer& w) {
          return w.AddTiming("gpu", "a", rows, {.time_ns = 200, .programs = 2});
        }) == 2);
}

TEST_CASE("A newer format and sealed pages that are not LMDB's get typed errors") {
  const TempFolder folder;
  CheckError(Registry::Open(folder.Write("newer.reg", Resealed(IntactBytes(), 3))).status(),
             StatusCode::kNewerFormat, "format version 3");
  CheckError(
      Registry::Open(folder.Write("other.reg", Resealed(std::string(20000, 'x'), 1))).status(),
      StatusCode::kDamaged, "other.reg");
}

TEST_CASE("A correctly sealed file with an invalid record is refused") {
  const TempFolder folder;
  const auto snapshot = Value(internal::Snapshot::Open(folder.Write("intact.reg", IntactBytes())));
  schema::DocumentT document;
  schema::FamilyT* family = nullptr;
  schema::BucketT* bucket = nullptr;
  schema::DescriptorT* kernel = nullptr;
  const auto refuses = [&](std::string_view cause, const std::function<void()>& spoil) {
    document = internal::ReadDocument(*snapshot);
    family = &FirstWhere(document.families, [](auto& item) { return item.name == "tiled"; });
    bucket = &FirstWhere(document.buckets, [](auto& item) { return !item.pins.empty(); });
    kernel = bucket->groups[0]->descriptors[0].get();
    spoil();
    const std::string path = folder.Write("invalid.reg", Value(internal::SealDocument(document)));
    CheckError(Registry::Open(path).status(), StatusCode::kDamaged, cause);
  };
  using schema::Opcode;
  const auto append = [&](Opcode op, uint16_t a, uint16_t b = 0) {
    return [&family, op, a, b] { family->program->nodes.emplace_back(op, a, b, 0); };
  };
  refuses("unknown operation", append(static_cast<Opcode>(999), 0));
  refuses("operand comes after", append(Opcode::Add, 0, 4000));
  refuses("constant is missing", append(Opcode::Constant, 4000));
  refuses("name is missing", append(Opcode::Variable, 4000));
  refuses("parameter is missing", append(Opcode::Parameter, 4));
  refuses("coefficient is missing", append(Opcode::Coefficient, 99));
  refuses("table is missing", append(Opcode::Interpolate, 0, 1));
  refuses("layout is malformed", append(Opcode::IsLayout, 3));
  refuses("unknown", [&] { family->program->names[0] = "no_such_name"; });
  refuses("table is malformed", [&] { family->program->tables[0]->x[1] = -1; });
  refuses("program is missing", [&] { family->program.reset(); });
  refuses("expression is missing", [&] { family->fits = 4000; });
  refuses("may not", [&] { family->exact_only = family->fits; });
  refuses("source is missing", [&] { family->sources.clear(); });
  refuses("grid is malformed", [&] { family->steps[1]->local.clear(); });
  refuses("family gone is missing", [&] { bucket->groups[0]->family = "gone"; });
  refuses("parameters do not match", [&] { kernel->parameters.clear(); });
  refuses("unknown state", [&] { kernel->state = static_cast<schema::State>(9); });
  refuses("expression is missing", [&] { kernel->workspace_bytes = 4000; });
  refuses("model does not match", [&] { kernel->model->coefficients.pop_back(); });
  refuses("not finite", [&] { kernel->model->coefficients[1] = NAN; });
  refuses("repeated", [&] { kernel->name = bucket->groups[0]->descriptors[1]->name; });
  refuses("exact result is malformed", [&] { bucket->exact->measured[0] = {0, 99, 1}; });
  refuses("exact result is malformed", [&] { bucket->exact->measured[0] = {0, 0, -1}; });
  refuses("index of exact results", [&] { bucket->exact->canonical.pop_back(); });
  refuses("pin's condition", [&] { bucket->pins.back()->condition->node = 4000; });
  refuses("device is missing", [&] { document.devices.clear(); });
  refuses("device 'gpu' is malformed", [&] { document.devices[0]->launch_ns = NAN; });
}

TEST_CASE("A sealed record whose doubles are misaligned is refused") {
  const TempFolder folder;
  const std::string intact = folder.Write("intact.reg", IntactBytes());
  const auto snapshot = Value(internal::Snapshot::Open(intact));
  const internal::SealedFile file = Value(internal::SealedFile::Open(intact));
  // Makes the table's vector start four bytes later, and hold one number.
  const auto refuses = [&](std::string_view record, const void* table, uint16_t field) {
    const uint8_t* link = static_cast<const flatbuffers::Table*>(table)->GetAddressOf(field);
    const uint32_t distance = flatbuffers::ReadScalar<uint32_t>(link) + 4;
    std::string bytes = IntactBytes();
    char* copy = &bytes[bytes.find(record) + (reinterpret_cast<const char*>(link) - record.data())];
    flatbuffers::WriteScalar<uint32_t>(copy, distance);
    flatbuffers::WriteScalar<uint32_t>(copy + distance, 1);
    CheckError(Registry::Open(folder.Write("moved.reg", Resealed(bytes, 1))).status(),
               StatusCode::kDamaged, "misaligned");
  };
  const internal::Family& tiled = snapshot->families().back();
  REQUIRE(tiled.record.name == "tiled");
  std::string_view record = file.Find(internal::FamilyKey(tiled.record.id));
  const schema::Program* program = flatbuffers::GetRoot<schema::Family>(record.data())->program();
  refuses(record, program, schema::Program::VT_CONSTANTS);
  refuses(record, program->tables()->Get(0), schema::Curve::VT_X);
  refuses(record, program->tables()->Get(0), schema::Curve::VT_Y);
  record = file.Find(internal::BucketKey("gpu", snapshot->buckets()[0].requirements()));
  refuses(record, flatbuffers::GetRoot<schema::Bucket>(record.data())->program(),
          schema::Program::VT_CONSTANTS);
}

TEST_CASE("Sealed records with random bytes changed are refused or served, and never crash") {
  const TempFolder folder;
  const std::string intact = folder.Write("intact.reg", IntactBytes());
  const auto snapshot = Value(internal::Snapshot::Open(intact));
  const internal::SealedFile file = Value(internal::SealedFile::Open(intact));
  std::vector<internal::RecordKey> keys = {internal::CatalogKey()};
  for (const auto& family : snapshot->families())
    keys.push_back(internal::FamilyKey(family.record.id));
  for (const auto& bucket : snapshot->buckets()) {
    keys.push_back(internal::BucketKey(bucket.device(), bucket.requirements()));
  }
  const Problem problems[] = {Product(100, 200, 300), Product(9, 9, 9),
                              Parsed("conv --dir=FWD_I --stag=abx mb2ic8ih10oc40kh3")};
  internal::Random random(8);
  Plan plan;
  int served = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string_view record = file.Find(keys[round % keys.size()]);
    std::string bytes = IntactBytes();
    const size_t start = bytes.find(record);
    for (int64_t changes = random.Between(1, 3); changes > 0; --changes) {
      char& byte = bytes[start + random.Between(0, std::ssize(record) - 1)];
      byte =
          static_cast<char>(random.OneOf<int64_t>({0, byte + 1, byte ^ 4, random.Between(0, 255)}));
    }
    const std::string path = folder.Write("changed.reg", Resealed(bytes, 1));
    const Result<Registry> registry = Registry::Open(path);
    std::filesystem::remove(path);
    if (!registry.ok()) {
      REQUIRE(registry.status().code() == StatusCode::kDamaged);
      continue;
    }
    const Result<Selector> selector = Selector::Create(*registry, {.cache_bytes = 0});
    if (!selector.ok()) continue;
    ++served;
    for (const Problem& problem : problems) {
      Candidate candidates[3];
      const Selection selection = selector->Select(problem, candidates);
      REQUIRE(selector->Explain(problem).reason.empty() == selection.ok());
      for (const Candidate& candidate : std::span(candidates).first(selection.count)) {
        const Status status = selector->Resolve(problem, candidate, &plan);
        REQUIRE((status.ok() || plan.buffers().empty()));
      }
    }
  }
  CHECK((served > 100 && served < 1900));
}

}  // namespace
}  // namespace planreg::testing
