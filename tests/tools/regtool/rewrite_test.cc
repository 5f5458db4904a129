// What holds for every command that writes a file.
#include <unistd.h>

#include <filesystem>

#include "planreg/writer.h"
#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "Bad input leaves the registry as it was") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string bytes = ReadFile(registry);
  const std::string text = folder.Write("notes.txt", "not a registry");
  const auto import = [&](const std::string& table, const std::string& output) {
    return Words{"import-timings", "-o", output, "--device", "card", folder.Write("t.csv", table)};
  };
  CheckExits(2, import("problem,kernel,time_ns\nmatmul 8x,a,1\n", registry), "t.csv:2");
  CheckExits(2, import("problem,kernel,time_ns,reqs\nmatmul 8x8:8x8,a,1,m >\n", registry),
             "kernel a");
  CheckExits(2, import(TwoRegimeTable(1900, 4), registry), "kernel wide has two different");
  CheckExits(2, import(TwoRegimeTable(), text), "will not be replaced");
  CheckExits(2, import(TwoRegimeTable(), folder / "t.csv"), "would replace the input");
  CheckExits(2, {"merge", "-o", registry, registry, text}, "notes.txt");
  CheckExits(2, {"restore", "-o", registry, text}, "not the output of dump --json");
  CheckExits(2, {"refit", text, "-o", registry}, "notes.txt");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--kernel", "absent"}, "no kernel absent");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--range", "mb=1..2"}, "no variable 'mb'");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--remove"}, "no such pin");
  CheckExits(2, {"pin", registry, RowsProblem(8), "--write-lock", registry}, "will not replace");
  CheckExits(2, {"pin", registry, "--lock", text}, "notes.txt:1");
  CheckExits(1, {"pin", registry, "matmul --bia_dt=f32 8x8:8x8", "--kernel", "wide"},
             "nothing was written");
  CHECK((ReadFile(registry) == bytes));
  CHECK(ReadFile(text) == "not a registry");
}

TEST_CASE_METHOD(RegistryFolder, "No command writes a registry over a foreign file") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string dump = folder.Write("d.json", RegtoolOutput({"dump", registry, "--json"}));
  // The first two pages of a registry are those of any LMDB file.
  for (const std::string& bytes :
       {std::string("mb1ic8ih8oc8kh1\n"), ReadFile(registry).substr(0, 8192)}) {
    const std::string foreign = folder.Write("foreign", bytes);
    for (Words command :
         {Words{"merge", registry},
          {"refit", registry},
          {"restore", dump},
          {"build", "--fresh", "--budget", "1s"},
          {"import-timings", "--fresh", "--device", "card", folder / "table.csv"}}) {
      command.insert(command.end(), {"-o", foreign});
      CheckExits(2, command, "will not be replaced");
    }
    CHECK((ReadFile(foreign) == bytes));
  }
}

TEST_CASE_METHOD(RegistryFolder, "No page or log replaces a registry or a lock file") {
  const std::string registry = Import("r", TwoRegimeTable());
  const std::string other = Import("other", TwoRegimeTable());
  const std::string lock = folder / "lock";
  RegtoolOutput({"pin", registry, RowsProblem(8), "--write-lock", lock});
  for (const std::string& victim : {other, lock}) {
    const std::string before = ReadFile(victim);
    CheckExits(2, {"report", registry, "-o", victim}, "will not replace");
    CheckExits(2, {"query", registry, RowsProblem(9), "--miss-log", victim}, "will not replace");
    CheckExits(2, {"eval", registry, RowsProblem(9), "--save-timings", victim}, "will not replace");
    CHECK((ReadFile(victim) == before));
  }
}

TEST_CASE_METHOD(RegistryFolder, "Rewriting a registry follows a link, and keeps its permissions") {
  namespace fs = std::filesystem;
  const std::string registry = Import("r", TwoRegimeTable());
  fs::permissions(registry, fs::perms(0600));
  fs::create_symlink("r", folder / "link");
  RegtoolOutput({"pin", folder / "link", RowsProblem(20), "--kernel", "idle"});
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(First(registry, RowsProblem(20))["kernel"] == "idle");
  CHECK(fs::status(registry).permissions() == fs::perms(0600));
}

TEST_CASE_METHOD(RegistryFolder, "A command says that it waits, and keeps the other's change") {
  const std::string registry = Import("r", TwoRegimeTable());
  const TempFolder elsewhere;
  std::filesystem::create_symlink(registry, elsewhere / "link");
  Writer writer = Value(Writer::Edit(registry));
  Process pin({"sh", "-c", R"("$0" pin "$1" "$2" --kernel idle 2>"$3")", ProgramPath("regtool"),
               elsewhere / "link", RowsProblem(20), elsewhere.Write("log", "")});
  while (ReadFile(elsewhere / "log").empty()) usleep(1000);
  RequireOk(writer.AddDevice({.name = "second"}));
  RequireOk(writer.Publish(registry));
  CHECK(pin.Wait().status == 0);
  CheckSays(ReadFile(elsewhere / "log"), "waiting for another program");
  CheckSays(ReadFile(elsewhere / "log"), "2 devices");
  CHECK(First(registry, RowsProblem(20), {"--device", "card"})["kernel"] == "idle");
}

}  // namespace
}  // namespace planreg::testing
