#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <lmdb.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <fstream>
#include <thread>

#include "importer/writer/output_file.h"
#include "tests/lib/select/support.h"
#include "tests/support/children.h"
#include "tests/support/process.h"

static int loaded_lmdb_major = 0;

// Stands in for the library's.
extern "C" char* mdb_version(int* major, int* minor, int* /*patch*/) {
  *major = loaded_lmdb_major;
  *minor = 0;
  return const_cast<char*>("");
}

namespace planreg::testing {
namespace {

bool OpensAndAnswers(const std::string& path) {
  const Result<Registry> registry = Registry::Open(path);
  if (!registry.ok()) return false;
  const Result<Selector> selector = Selector::Create(*registry);
  Candidate best;
  return selector.ok() && selector->Select(Product(100, 200, 300), {&best, 1}).ok() &&
         best.kernel == "atomic";
}

size_t CountEntries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_CASE("32 unprivileged processes read a read-only registry and create no file") {
  const TempFolder folder;
  const std::string path = folder.Write("shipped.reg", BytesOf(ProductWriter()));
  REQUIRE(chmod(path.c_str(), 0444) == 0);
  REQUIRE(chmod(folder.path().c_str(), 0555) == 0);
  const int succeeded = CountSucceedingChildren(32, [&] {
    constexpr uid_t kNobody = 65534;
    // Some containers have no user but root.
    const bool has_user =
        geteuid() != 0 || setuid(kNobody) == 0 || errno == EINVAL || errno == EPERM;
    return has_user && unsetenv("HOME") == 0 && OpensAndAnswers(path);
  });
  REQUIRE(chmod(folder.path().c_str(), 0700) == 0);
  CHECK(succeeded == 32);
  CHECK(CountEntries(folder.path()) == 1);
}

TEST_CASE("An open registry outlives whatever happens to its file") {
  const TempFolder folder;
  const std::string path = folder.Write("live.reg", BytesOf(ProductWriter()));
  const Registry registry = Value(Registry::Open(path));
  SECTION("truncated") { std::filesystem::resize_file(path, 0); }
  SECTION("copied over") { folder.Write("live.reg", std::string(1 << 18, 'x')); }
  SECTION("removed") { std::filesystem::remove(path); }
  CHECK(Ranked(Value(Selector::Create(registry)), Product(100, 200, 300)) ==
        "atomic split aligned plain");
  CHECK_FALSE(Registry::Open(path).ok());
}

TEST_CASE("A forked child may use and close what its parent opened") {
  std::optional<Selector> selector = SelectorOf(ProductWriter());
  const Problem problem = Product(100, 200, 300);
  CHECK(
      CountSucceedingChildren(4, [&] {
        Candidate best;
        const bool answers = selector->Select(problem, {&best, 1}).ok() && best.kernel == "atomic";
        selector.reset();
        return answers;
      }) == 4);
  CHECK(Ranked(*selector, problem) == "atomic split aligned plain");
}

TEST_CASE("Many opens of one file are independent, and leave nothing open") {
  const TempFolder folder;
  const std::string path = folder.Write("many.reg", BytesOf(ProductWriter()));
  const size_t descriptors = CountEntries("/proc/self/fd");
  {
    std::vector<Registry> registries;
    registries.reserve(200);
    for (int i = 0; i < 200; ++i) registries.push_back(Value(Registry::Open(path)));
    CHECK_THAT(Process({"ls", "-l", "/proc/self/fd"}).Wait().out,
               !ContainsSubstring("memfd:planreg"));
    registries.erase(registries.begin() + 1, registries.end());
    CHECK(Best(Value(Selector::Create(registries[0])), Product(100, 200, 300)).kernel == "atomic");
  }
  CHECK(CountEntries("/proc/self/fd") == descriptors);
}

TEST_CASE("What is not a registry gets a typed error") {
  const TempFolder folder;
  const auto open = [](const std::string& path) { return Registry::Open(path).status(); };
  CheckError(open(folder / "absent.reg"), StatusCode::kNotFound, "absent.reg");
  CheckError(open(folder.path()), StatusCode::kNotARegistry, "not a regular file");
  CheckError(open(folder.Write("empty.reg", "")), StatusCode::kNotARegistry, "empty");
  CheckError(open(folder.Write("text.reg", std::string(9000, 'x'))), StatusCode::kNotARegistry,
             "text.reg");
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CheckError(open(folder / "pipe"), StatusCode::kNotARegistry, "not a regular file");
}

TEST_CASE("A thread opens and writes registries after the main thread has exited") {
  const TempFolder folder;
  const std::string path = folder.Write("late.reg", BytesOf(ProductWriter()));
  CHECK(CountSucceedingChildren(1, [&] {
          std::thread([path] {
            std::error_code error;
            while (std::filesystem::exists("/proc/self/cwd", error)) std::this_thread::yield();
            _exit(OpensAndAnswers(path) && Writer::Open(path)->Publish(path).ok() ? 0 : 1);
          }).detach();
          return syscall(SYS_exit, 0) == 0;  // pthread_exit would unwind through the test.
        }) == 1);
}

TEST_CASE("LMDB 1.0 is named as the cause, and the file is not blamed") {
  const TempFolder folder;
  const std::string path = folder.Write("good.reg", BytesOf(ProductWriter()));
  loaded_lmdb_major = 1;
  const Status statuses[] = {Registry::Open(path).status(), Writer().Publish(path),
                             internal::CheckOutput(path, TestDevice(), true)};
  loaded_lmdb_major = 0;
  for (const Status& status : statuses) {
    CheckError(status, StatusCode::kUnsupported, "only LMDB 0.9");
    CHECK_THAT(status.message(), !ContainsSubstring("remove it"));
  }
}

TEST_CASE("A limit on file size gives an error, not a signal") {
  const TempFolder folder;
  const std::string path = folder.Write("large.reg", BytesOf(ProductWriter()));
  CHECK(CountSucceedingChildren(1, [&] {
          const rlimit limit{1024, 1024};
          return setrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                 Registry::Open(path).status().code() == StatusCode::kIoError;
        }) == 1);
}

// From now on, this process is told what Linux says while it holds a page of a memory file.
bool MakeSealsBusy() {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 3),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, F_ADD_SEALS, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EBUSY),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(steps), steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

TEST_CASE("A registry opens while the system holds a page of its copy") {
  const TempFolder folder;
  const std::string path = folder.Write("busy.reg", BytesOf(ProductWriter()));
  CHECK(CountSucceedingChildren(1, [&] { return MakeSealsBusy() && OpensAndAnswers(path); }) == 1);
}

}  // namespace
}  // namespace planreg::testing
