// Builds on a mock device, whose times are known: interruption, resumption and retuning.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <set>
#include <sstream>
#include <thread>

#include "importer/tuner/search/bucket_search.h"
#include "importer/tuner/search/build.h"
#include "lib/base/random.h"
#include "lib/store/format.h"
#include "lib/store/snapshot.h"
#include "planreg/selector.h"
#include "tests/importer/tuner/mock/mock_backend.h"
#include "tests/support/process.h"

namespace planreg::importer {
namespace {

using testing::ReadFile;
using testing::Value;

class MockBuild {
 public:
  MockBuild() : family_(Value(LoadFamily(PLANREG_SOURCE_DIR "/tests/tools/regtool/planted"))) {}

  static Problem Layer(int number) {
    return Value(Problem::Parse(fmt::format("axpy length{}", 20011 + 7 * number)));
  }

  BuildOptions Options(const MockSettings& mock = {}, int layers = 20) {
    BuildOptions options{.output = path(), .families = family_};
    options.workers.device = Value(ChooseDevice(backend_, "auto"));
    options.workers.count = 1;
    options.workers.command = {testing::ProgramPath("mock_worker"),
                               std::to_string(mock.noise),
                               std::to_string(mock.seed),
                               mock.favourite,
                               std::to_string(mock.gain),
                               mock.device_name,
                               mock.spoiler,
                               folder_ / "log"};
    for (int i = 0; i < layers; ++i) options.problems.push_back({Layer(i)});
    options.on_warning = [this](const std::string& text) { warnings_ += text + "\n"; };
    return options;
  }

  std::string path() const { return folder_ / "mock.planreg"; }
  const std::string& warnings() const { return warnings_; }

  std::multiset<std::string> Log() const {
    std::multiset<std::string> lines;
    std::istringstream text(ReadFile(folder_ / "log"));
    for (std::string line; std::getline(text, line);) lines.insert(line);
    return lines;
  }
  size_t LogBytes() const { return std::filesystem::file_size(folder_ / "log"); }

  std::vector<std::string> Winners(Api api = Api::kOpenCl) const {
    const Selector selector = Value(Selector::Create(Value(Registry::Open(path())), {.api = api}));
    std::vector<std::string> names;
    for (int i = 0; i < 20; ++i) {
      Candidate best;
      REQUIRE(selector.Select(Layer(i), {&best, 1}).ok());
      CHECK(best.source == Source::kMeasured);
      names.emplace_back(best.kernel);
    }
    return names;
  }

 private:
  testing::TempFolder folder_;
  Backend backend_ = MockBackend({});
  std::vector<FamilyDefinition> family_;
  std::string warnings_;
};

// The child's exit status is the build's status code.
pid_t BuildInChild(const BuildOptions& options, rlim_t max_file_bytes = RLIM_INFINITY) {
  const pid_t child = fork();
  if (child != 0) return child;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{max_file_bytes, max_file_bytes};
  if (max_file_bytes != RLIM_INFINITY) setrlimit(RLIMIT_FSIZE, &limit);
  _exit(static_cast<int>(BuildRegistry(options).status().code()));
}

TEST_CASE("A hundred kills lose no sample, and never expose a partial registry") {
  constexpr int kLayers = 100;
  MockBuild whole;
  MockBuild killed;
  // A registry holds the host's time for a launch, so both builds start from one measurement of it.
  testing::RequireOk(
      WorkerPool(whole.Options().workers, Value(Journal::Open(JournalPathOf(whole.path()), true)))
          .Run("", {{.kind = JobKind::kCalibrate}}, {},
               {.done = [](const Job&, const Outcome&) {}}));
  std::filesystem::copy(JournalPathOf(whole.path()), JournalPathOf(killed.path()));
  Value(BuildRegistry(whole.Options({}, kLayers)));

  BuildOptions first = killed.Options({}, kLayers);
  first.budget_seconds = 0;
  Value(BuildRegistry(first));
  const std::string previous = ReadFile(killed.path());
  internal::Random random(1);
  constexpr size_t kKills = 100;
  for (size_t kill_count = 0; kill_count < kKills; ++kill_count) {
    // Kills come ever later: most while samples are being taken, the last during the final fit.
    const size_t goal = std::min(whole.LogBytes(), killed.LogBytes() + whole.LogBytes() / 90);
    const bool is_measured = killed.LogBytes() >= whole.LogBytes();
    const pid_t child = BuildInChild(killed.Options({}, kLayers));
    siginfo_t ended{};
    while (killed.LogBytes() < goal && ended.si_pid == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    if (is_measured) std::this_thread::sleep_for(std::chrono::milliseconds(random.Between(0, 200)));
    kill(child, kill_count % 4 == 0 ? SIGINT : SIGKILL);
    waitpid(child, nullptr, 0);
    const std::string now = ReadFile(killed.path());
    REQUIRE((now == previous || now == ReadFile(whole.path())));
  }
  Value(BuildRegistry(killed.Options({}, kLayers)));
  CHECK(killed.Log().size() <= whole.Log().size() + kKills);
  CHECK((ReadFile(killed.path()) == ReadFile(whole.path())));
}

TEST_CASE("A full disk ends a build with an error, and the same call resumes it") {
  MockBuild build;
  Value(BuildRegistry(build.Options({}, 1)));
  const std::string previous = ReadFile(build.path());
  const size_t journal_bytes = std::filesystem::file_size(JournalPathOf(build.path()));
  int status = 0;
  waitpid(BuildInChild(build.Options({}, 400), journal_bytes + 100'000), &status, 0);
  CHECK(WEXITSTATUS(status) == static_cast<int>(StatusCode::kIoError));
  CHECK((ReadFile(build.path()) == previous));

  CHECK(Value(BuildRegistry(build.Options({}, 400))).exact_problems == 400);
  const std::multiset<std::string> log = build.Log();
  CHECK(log.size() <= std::set<std::string>(log.begin(), log.end()).size() + 1);
}

TEST_CASE("A second build of the same file is refused") {
  MockBuild build;
  const Journal held = Value(Journal::Open(JournalPathOf(build.path()), false));
  testing::CheckError(BuildRegistry(build.Options()).status(), StatusCode::kBusy, "in use");
}

TEST_CASE("A worker on another device is refused") {
  MockBuild build;
  testing::CheckError(BuildRegistry(build.Options({.device_name = "a CPU"})).status(),
                      StatusCode::kDeviceError, "a CPU in place of mock");
}

TEST_CASE("The registry keeps each sample's spread, through a rebuild with no journal too") {
  MockBuild build;
  for (const double noise : {0.03, 0.05}) {
    Value(BuildRegistry(build.Options({.noise = noise})));
    std::filesystem::remove(JournalPathOf(build.path()));
    const auto snapshot = Value(internal::Snapshot::Open(build.path()));
    std::set<float> spreads;
    for (const schema::Sample& sample :
         internal::Span(snapshot->buckets().at(0).samples->samples()))
      spreads.insert(sample.spread());
    CHECK(spreads == std::set{0.03F});
  }
}

TEST_CASE("A retune replaces a winner only beyond the noise") {
  MockBuild build;
  Value(BuildRegistry(build.Options()));
  const std::vector<std::string> winners = build.Winners();
  MockBuild independent;
  Value(BuildRegistry(independent.Options({.seed = 1})));
  REQUIRE(independent.Winners() != winners);

  BuildOptions options = build.Options({.seed = 1});
  options.retune = true;
  CHECK(Value(BuildRegistry(options)).samples_measured >= 20 * 8);
  CHECK(build.Winners() == winners);
  Value(BuildRegistry(build.Options({.seed = 2})));
  CHECK(build.Winners() == winners);

  options = build.Options({.seed = 3, .favourite = "planted_f6", .gain = 0.9});
  options.retune = true;
  Value(BuildRegistry(options));
  CHECK(build.Winners() == std::vector<std::string>(20, "planted_f6"));
  CHECK(build.warnings().empty());
}

TEST_CASE("OpenCL's callers get measured results beside a far faster kernel in CUDA C++") {
  MockBuild build;
  BuildOptions options = build.Options({.favourite = "clustered_f0", .gain = 0.25});
  options.families.push_back(FamilyDefinition(options.families[0]));
  options.families.back().spec.name = "clustered";
  options.families.back().spec.api = Api::kCuda;
  Value(BuildRegistry(options));
  CHECK(build.Winners(Api::kCuda) == std::vector<std::string>(20, "clustered_f0"));
  for (const std::string& winner : build.Winners()) CHECK(winner.starts_with("planted"));
}

TEST_CASE("An exact-only kernel is tried only where winners are specialised") {
  const bool specializes = GENERATE(false, true);
  MockBuild build;
  BuildOptions options = build.Options({.favourite = "planted_f6", .gain = 0.5});
  options.families[0].spec.exact_only = "fault == 6";
  std::erase(options.families[0].presets[0][0], 6);
  options.specialize = specializes;
  Value(BuildRegistry(options));
  CHECK(std::ranges::count(build.Winners(), "planted_f6") == (specializes ? 20 : 0));
}

TEST_CASE("A changed source invalidates only its own samples") {
  MockBuild build;
  Value(BuildRegistry(build.Options()));
  std::filesystem::remove(JournalPathOf(build.path()));
  const std::multiset<std::string> before = build.Log();
  BuildOptions options = build.Options();
  const std::string old_revision = Value(Writer().AddFamily(options.families[0].spec));
  options.families[0].spec.sources[0].text += "// edited\n";
  const std::string new_revision = Value(Writer().AddFamily(options.families[0].spec));
  Value(BuildRegistry(options));
  const std::multiset<std::string> after = build.Log();
  for (const std::string& line : before)
    CHECK(after.count(line) == (line.find("planted_f") == std::string::npos ? 1 : 2));
  CHECK(build.warnings().find(old_revision + " to " + new_revision) != std::string::npos);
}

TEST_CASE("A changed driver is refused, with both versions named") {
  MockBuild build;
  Value(BuildRegistry(build.Options()));
  BuildOptions options = build.Options();
  options.workers.device.info.driver = std::to_string(2);
  testing::CheckError(BuildRegistry(options).status(), StatusCode::kInvalidArgument,
                      "driver 1, which cannot be mixed with those from 2");
  Writer shared = Value(Writer::Open(build.path()));
  testing::RequireOk(shared.AddDevice({.name = "other"}));
  testing::RequireOk(shared.Publish(build.path()));
  options.start_afresh = true;
  CHECK(Value(BuildRegistry(options)).samples_reused == 0);
  const Registry registry = Value(Registry::Open(build.path()));
  REQUIRE(registry.devices().size() == 2);
  CHECK(registry.devices()[0].driver == "2");
}

TEST_CASE("A family whose constraints leave no descriptor has failed") {
  MockBuild build;
  BuildOptions options = build.Options({}, 1);
  options.families[0].spec.constraints.emplace_back("max_threads > 256");
  CHECK(Value(BuildRegistry(options)).failed_families == std::vector<std::string>{"planted"});
  CHECK(build.warnings().starts_with("planted has no descriptor in this build: none"));
}

TEST_CASE("A family that there was no time to try has not failed") {
  MockBuild build;
  BuildOptions options = build.Options({}, 1);
  options.budget_seconds = 0;
  const BuildReport report = Value(BuildRegistry(options));
  CHECK(report.ran_out_of_time);
  CHECK(report.failed_families.empty());
}

TEST_CASE("A bucket's limit is met before anything is timed, and ends an exploration") {
  MockBuild build;
  BuildOptions options = build.Options({}, 1);
  Writer crowd;
  testing::RequireOk(crowd.AddDevice(options.workers.device.info));
  // That leaves room for the reference and two more.
  for (size_t i = 3; i < internal::kMaxDescriptorsInBucket; ++i)
    testing::RequireOk(
        crowd.AddKernel("mock", {.name = fmt::format("k{}", i)}, MockBuild::Layer(0)));
  testing::RequireOk(crowd.Publish(build.path()));
  testing::CheckError(BuildRegistry(options).status(), StatusCode::kLimitExceeded, "8192 kernels");
  CHECK(build.Log().empty());

  options.families[0].presets = {{{0}}};
  options.explore = 7;
  CHECK(Value(BuildRegistry(options)).exact_problems == 1);
  CHECK_THAT(build.warnings(), ContainsSubstring("has reached the limit of 8192 kernels"));
}

TEST_CASE("A bucket that ran out of time ends, after a second turn, as if it had not") {
  const auto search_in_turns = [](std::initializer_list<Clock::time_point> ends) {
    MockBuild build;
    const BuildOptions options = build.Options();
    const Target target = MakeTargets(options.problems).back();
    WorkerPool workers(options.workers, Value(Journal::Open(JournalPathOf(build.path()), true)));
    BucketSearch search(options, target, options.workers.device.info, &workers, build.path(),
                        [](std::string_view, double) {});
    testing::RequireOk(search.Enumerate());
    testing::RequireOk(search.Cover());
    for (const Clock::time_point end : ends) {
      testing::RequireOk(search.Tune(end));
      CHECK(search.ran_out_of_time() == (end != Clock::time_point::max()));
    }
    CHECK(workers.samples_reused() == 0);
    return std::pair(ReadFile(search.table().draft_path()), build.Log());
  };
  constexpr Clock::time_point kNever = Clock::time_point::max();
  const auto in_one = search_in_turns({kNever});
  CHECK((search_in_turns({Clock::now(), kNever}) == in_one));
  CHECK((search_in_turns({kNever, kNever}) == in_one));
}

TEST_CASE("A lost context does not count against the kernels that follow") {
  MockBuild build;
  const BuildReport report = Value(BuildRegistry(
      build.Options({.favourite = "planted_f7", .gain = 0.5, .spoiler = "planted_f1"})));
  CHECK(report.rejections.empty());
  CHECK(build.Winners() == std::vector<std::string>(20, "planted_f7"));
}

TEST_CASE("A busy or drifting device is warned of") {
  MockBuild build;
  Value(BuildRegistry(build.Options({.noise = 0.3})));
  CHECK(build.warnings().find("looks busy") != std::string::npos);
  CHECK(build.warnings().find("drifted by 30%") != std::string::npos);
}

TEST_CASE("A partial descriptor is explored, and nothing outside it is timed") {
  MockBuild build;
  BuildOptions options = build.Options();
  options.families[0].presets = {{{0}}};
  options.kernels = {Value(PartialDescriptor::Parse("planted:fault=5"))};
  Value(BuildRegistry(options));
  CHECK(build.Winners() == std::vector<std::string>(20, "planted_f5"));

  options = build.Options({.favourite = "planted_f1", .gain = 0.5});
  options.families[0].presets = {{{0}}};
  options.explore = 2;
  Value(BuildRegistry(options));
  CHECK(build.Winners() == std::vector<std::string>(20, "planted_f1"));
}

}  // namespace
}  // namespace planreg::importer
