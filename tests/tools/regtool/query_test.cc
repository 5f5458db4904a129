#include <map>

#include "tests/tools/regtool/registry_folder.h"

namespace planreg::testing {
namespace {

TEST_CASE_METHOD(RegistryFolder, "A device is named by whole words") {
  Import("r", TwoRegimeTable(), "NVIDIA L40S");
  Import("r", TwoRegimeTable(), "NVIDIA A100");
  const std::string registry = Import("r", TwoRegimeTable(), "NVIDIA A100-PCIE");
  for (const auto& [name, status] : std::map<std::string, int>{{"NVIDIA L4", 2},
                                                               {"L40", 2},
                                                               {"NVIDIA A10", 2},
                                                               {"0S", 2},
                                                               {"A100", 2},
                                                               {"l40s", 0},
                                                               {"nvidia a100", 0},
                                                               {"100-pcie", 0}}) {
    INFO(name);
    CHECK(Regtool({"query", registry, RowsProblem(8), "--device", name}).status == status);
    CHECK(Regtool({"dump", registry, "--device", name}).status == status);
  }
}

TEST_CASE_METHOD(RegistryFolder, "A ban takes any kernel's name, and says why it is ignored") {
  const std::string problem = RowsProblem(8);
  const std::string registry =
      Import("r", fmt::format("problem,kernel,time_ns\n{0},ns::k<S=2>,1\n{0},BM=64,2\n"
                              "{0},t:m=8,3\n{0},last,4\n",
                              problem));
  const auto first_without = [&](const Words& bans) {
    Words options;
    for (const std::string& ban : bans) options.insert(options.end(), {"--ban", ban});
    return First(registry, problem, options)["kernel"];
  };
  CHECK(first_without({"ns::k<S=2>"}) == "BM=64");
  CHECK(first_without({"ns::k<S=2>:m=9.."}) == "ns::k<S=2>");
  CHECK(first_without({"ns::k<S=2>:m=8", "BM=64:m=1..8", "t:m=8"}) == "last");
  CheckExits(0, {"query", registry, problem, "--ban", "ns::k<S=3>"},
             "the ban of ns::k<S=3> was ignored: the device has no such kernel");
  CheckExits(0, {"query", registry, problem, "--ban", "last:mb=1"},
             "the ban of last holds for all sizes: matmul has no size called 'mb'");
  CheckExits(2, {"query", registry, problem, "--ban", "last:m=9..1"}, "m=9..1");
}

TEST_CASE_METHOD(RegistryFolder, "A range that normalising makes miss its problem is warned of") {
  const std::string layer = "conv mb8ic64ih56oc64kh1";
  const std::string registry = Import("r", "problem,kernel,time_ns\n" + layer + ",k,100\n");
  CheckExits(0, {"query", registry, layer, "--ban", "k:ih=56"}, "makes ih 1, not 56");
  CheckExits(0, {"pin", registry, layer, "--range", "ih=28..56"}, "the range of ih misses it");
  CHECK(Regtool({"pin", registry, layer, "--range", "mb=8"}).err.find("warning") ==
        std::string::npos);
}

}  // namespace
}  // namespace planreg::testing
