#include "tests/fuzz/targets.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

TEST_CASE("Each fuzz target accepts its seeds, apart from those named as refused") {
  const std::filesystem::path seeds = PLANREG_SOURCE_DIR "/tests/fuzz/seeds";
  for (const fuzz::Target& target : fuzz::kTargets) {
    CHECK_FALSE(std::filesystem::is_empty(seeds / target.name));
    for (const auto& seed : std::filesystem::directory_iterator(seeds / target.name)) {
      INFO(seed.path());
      const bool is_refused = seed.path().filename().string().starts_with("refused_");
      CHECK(target.run(ReadFile(seed)) == !is_refused);
    }
  }
}

}  // namespace
}  // namespace planreg::testing
