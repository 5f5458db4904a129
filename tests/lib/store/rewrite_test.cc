// Several writers of one file.
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <set>

#include "tests/lib/select/support.h"
#include "tests/support/children.h"

namespace planreg::testing {
namespace {

namespace fs = std::filesystem;

bool AddDeviceTo(const std::string& path, const std::string& device) {
  Result<Writer> writer = Writer::Edit(path);
  return writer.ok() && writer->AddDevice({.name = device}).ok() && writer->Publish(path).ok();
}

size_t CountDevices(const std::string& path) {
  return Value(Registry::Open(path)).devices().size();
}

std::set<std::string> NamesIn(const TempFolder& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder.path()))
    names.insert(entry.path().filename());
  return names;
}

TEST_CASE("Processes that edit one new file by different links lose nothing") {
  const TempFolder folder;
  const TempFolder elsewhere;
  fs::create_symlink(folder / "r", elsewhere / "link");
  fs::create_symlink("link", elsewhere / "chain");
  fs::create_symlink(folder.path(), elsewhere / "folder");
  const std::string paths[] = {folder / "r", elsewhere / "link", elsewhere / "chain",
                               elsewhere / "folder/r"};
  CHECK(CountSucceedingChildren(
            12, [&] { return AddDeviceTo(paths[getpid() % 4], std::to_string(getpid())); }) == 12);
  CHECK(CountDevices(folder / "r") == 12);
  CHECK(fs::is_symlink(elsewhere / "link"));
  CHECK(NamesIn(folder) == std::set<std::string>{"r"});
}

TEST_CASE("An edit holds up writers of its own file alone, and no reader") {
  const TempFolder folder;
  const std::string path = folder / "r";
  REQUIRE(AddDeviceTo(path, "first"));
  std::optional<Writer> editor = Value(Writer::Edit(path));
  CHECK(AddDeviceTo(folder / "neighbour", "first"));
  CHECK(Writer::Open(path).ok());
  std::promise<std::string> waits_for;
  auto second = std::async(std::launch::async, [&] {
    return Writer::Edit(path, [&](const std::string& file) { waits_for.set_value(file); }).ok();
  });
  CHECK(waits_for.get_future().get() == path);
  editor.reset();
  CHECK(second.get());
}

TEST_CASE("An edit that is given up or killed leaves nothing behind") {
  const TempFolder folder;
  Value(Writer::Edit(folder / "r"));
  CHECK(NamesIn(folder).empty());
  CHECK(CountSucceedingChildren(1, [&] {
          const Result<Writer> writer = Writer::Edit(folder / "r");
          return raise(SIGKILL) == 0;
        }) == 0);
  CHECK(Registry::Open(folder / "r").status().code() == StatusCode::kNotFound);
  for (const char* name : {"r.4711.tmp", "r.mine.tmp", "r2.4711.tmp"}) folder.Write(name, "x");
  CHECK(AddDeviceTo(folder / "r", "first"));
  CHECK(NamesIn(folder) == std::set<std::string>{"r", "r.mine.tmp", "r2.4711.tmp"});
}

TEST_CASE("Writers that opened one file keep each other's additions and removals") {
  const TempFolder folder;
  const std::string path = folder / "r";
  fs::create_symlink(path, folder / "link");
  Writer start = ProductWriter();
  RequireOk(start.SetPin("gpu", "plain", Product(8, 8, 8)));
  RequireOk(start.SetNote("gpu", "matmul", "old"));
  RequireOk(start.AddTiming("gpu", "plain", Product(50, 50, 50), {1}));
  RequireOk(start.Publish(path));
  Writer writers[] = {Value(Writer::Open(path)), Value(Writer::Open(folder / "link"))};
  const auto change_first = [](Writer* writer) {
    RequireOk(writer->AddDevice(TestDevice("second")));
    RequireOk(writer->SetPin("gpu", "", Product(8, 8, 8)));
    RequireOk(writer->AddTiming("gpu", "plain", Product(60, 60, 60), {2}));
  };
  const auto change_second = [](Writer* writer) {
    RequireOk(writer->SetPin("gpu", "split", Product(9, 9, 9)));
    RequireOk(writer->SetNote("gpu", "matmul", "new"));
    writer->RemoveTimings("gpu", Product(50, 50, 50));
  };
  change_first(&writers[0]);
  change_second(&writers[1]);
  const int earlier = GENERATE(0, 1);
  RequireOk(writers[earlier].Publish(path));
  RequireOk(writers[1 - earlier].Publish(folder / "link"));
  RequireOk(writers[earlier].Publish(path));

  change_first(&start);
  change_second(&start);
  RequireOk(start.Publish(folder / "in turn"));
  CHECK((ReadFile(path) == ReadFile(folder / "in turn")));
}

TEST_CASE("A change that conflicts with another writer's is refused, and loses nothing") {
  const TempFolder folder;
  const std::string path = folder.Write("r", BytesOf(ProductWriter()));
  Writer first = Value(Writer::Open(path));
  Writer second = Value(Writer::Open(path));
  RequireOk(first.SetPin("gpu", "plain", Product(8, 8, 8)));
  RequireOk(second.SetPin("gpu", "split", Product(8, 8, 8)));
  RequireOk(first.Publish(path));
  const std::string bytes = ReadFile(path);
  CheckError(second.Publish(path), StatusCode::kBusy, "pinned to both");
  CHECK((ReadFile(path) == bytes));
  // A writer that did not start from the file replaces it.
  RequireOk(Writer().Publish(path));
  CHECK(CountDevices(path) == 0);
}

TEST_CASE("A rewritten file keeps its owner and mode") {
  const TempFolder folder;
  const std::string path = folder / "r";
  REQUIRE(AddDeviceTo(path, "first"));
  const uid_t owner = chown(path.c_str(), 4711, -1) == 0 ? 4711 : geteuid();
  REQUIRE(chmod(path.c_str(), 0440) == 0);
  REQUIRE(AddDeviceTo(path, "second"));
  struct stat status {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  CHECK(status.st_uid == owner);
  CHECK((status.st_mode & 0777) == 0440);
}

}  // namespace
}  // namespace planreg::testing
