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

TEST_CASE("A manifest states sizes, ranges and a tolerance") {
  const auto load = [](const std::string& top, const std::string& size, const std::string& tensor) {
    const testing::TempFolder folder;
    folder.Write(
        "family.toml",
        fmt::format(
            "name = 'own'\noperation = 'My.Op'\n{}\ndimensions = {{ N = [1, 9], a1 = {} }}\n"
            "tensors = [{{ name = 'x', shape = 'n', {} }}]\nsteps = {{ zero = 'x' }}\nreference = "
            "{{ zero = 'x' }}\n",
            top, size, tensor));
    return LoadFamily(folder.path());
  };
  const auto families = testing::Value(load("tolerance = { absolute = '1e-6 * N' }",
                                            "{ values = [3, -1, 0] }", "range = [-0.5, 'n']"));
  CHECK(families[0].spec.tolerance == std::vector<std::string>{"0", "1e-6 * N"});
  CHECK(families[1].spec.name == "my_op_reference");
  CHECK(families[1].spec.tensors[0].range.size() == 2);
  CHECK(testing::Value(families[0].SmallestProblem()).ToString() == "my.op a1=-1 n=1");
  CHECK(families[0].Serves(testing::Value(Problem::Parse("my.op n=4 a1=0"))));
  CHECK(!families[0].Serves(testing::Value(Problem::Parse("my.op n=4 a1=x"))));

  const auto refuses = [&](const char* top, const char* size, const char* tensor,
                           std::string_view message) {
    testing::CheckError(load(top, size, tensor).status(), StatusCode::kInvalidArgument, message);
  };
  refuses("tolerance = -1", "[0, 1]", "type = 1", "family.toml:3: a tolerance must be finite");
  refuses("tolerance = { rtol = 1 }", "[0, 1]", "type = 1", "unknown key 'rtol'");
  refuses("tolerance = 'eps'", "[0, 1]", "type = 1", "tolerance: unknown name 'eps'");
  refuses("", "[16, 32, 64]", "type = 1", "family.toml:4: expected [lowest, highest], or a list");
  refuses("", "{ values = [] }", "type = 1", "expected at least one value");
  refuses("", "[0, 1]", "range = [1]", "a range is [lowest, highest]");
  refuses("", "[0, 1]", "access = 'write', range = [0, 1]", "for a tensor that is read");
  refuses("", "[0, 1]", "range = [0, 'vocab']", "tensors.x.range: unknown name 'vocab'");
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
