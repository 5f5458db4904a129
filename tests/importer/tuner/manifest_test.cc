#include <fmt/core.h>

#include "importer/tuner/manifests/space.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

// A valid manifest that ends inside its step, and then `more`.
Result<std::vector<FamilyDefinition>> LoadManifestWith(const std::string& more,
                                                       const testing::TempFolder& folder = {}) {
  folder.Write(
      "family.toml",
      "name = 'blank'\noperation = 'matmul'\ninclude = '0'\n[[steps]]\nzero = 'dst'\n" + more);
  if (!std::filesystem::exists(folder / "0")) folder.Write("0", "");
  return LoadFamily(folder.path());
}

// `pattern` once for each number below `count`, which it may name as {0}, and the next as {1}.
std::string Numbered(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

TEST_CASE("A bad manifest is refused with its place and cause") {
  const auto refuses = [](const std::string& more, std::string_view message) {
    testing::CheckError(LoadManifestWith(more).status(), StatusCode::kInvalidArgument, message);
  };
  refuses("when = ", "family.toml:6: ");
  refuses("colour = 1", "family.toml:6: unknown key 'colour'");
  refuses("args = ['@absent']", "family.toml:6: unknown list 'absent'");
  refuses("[parameters]\np = [1.5]", "family.toml:7: expected a 32-bit integer");
  refuses("[parameters]\np = 1e308", "family.toml:7: expected a 32-bit integer");
  refuses("[tables]\nt = [[1, 9007199254740993]]", "family.toml:7: expected a point");
  refuses("[parameters]\np = 1\n[[presets]]\np = 2", "2 is not among the values of p");
  refuses("when = 'tile > 1'", "unknown name 'tile'");
}

TEST_CASE("A manifest that is past a limit is refused") {
  const auto refuses = [](const std::string& more, std::string_view message) {
    testing::CheckError(LoadManifestWith(more).status(), StatusCode::kLimitExceeded, message);
  };
  refuses(std::string(1 << 22, ' '), "larger than");
  refuses(Numbered(100'000, "a.") + "a = 1", "4096 dots");
  refuses("[values]\n" + Numbered(4097, "v{0} = 1\n"), "4096 entries");
  refuses("[parameters]\np = [" + Numbered(4097, "{0},") + "]", "4096 entries");
  const std::string lists = "args = '@l0'\n[lists]\n";
  refuses(lists + "l0 = '@l0'", "nest 8 deep");
  refuses(lists + Numbered(6, "l{0} = [" + Numbered(100, "'@l{{1}}',") + "]\n") + "l6 = []",
          "1024 entries");

  const testing::TempFolder folder;
  for (int i = 0; i < 70; ++i) folder.Write(std::to_string(i), fmt::format("include='{}'", i + 1));
  testing::CheckError(LoadManifestWith("", folder).status(), StatusCode::kLimitExceeded,
                      "64 files");
}

TEST_CASE("A parameter space is enumerated up to its limit") {
  const auto enumerate = [](int switches) {
    const std::string parameters = "[parameters]\n" + Numbered(switches, "p{0} = [0, 1]\n");
    return Enumerate(testing::Value(LoadManifestWith(parameters))[0].presets);
  };
  CHECK(testing::Value(enumerate(16)).size() == 65536);
  for (const int switches : {17, 64, 1100}) {
    testing::CheckError(enumerate(switches).status(), StatusCode::kLimitExceeded, "65536");
  }
}

}  // namespace
}  // namespace planreg::importer
