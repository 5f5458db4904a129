#include "lib/launch/program_text.h"

#include "tests/support/testing.h"

namespace planreg::internal {
namespace {

TEST_CASE("The sm_90a option is kept from the compiler") {
  std::string options = "-DA=1 -planreg-sm-90a -w";
  CHECK(TakeSm90aOption(&options));
  CHECK(options == "-DA=1  -w");
  CHECK_FALSE(TakeSm90aOption(&options));
  CHECK(options == "-DA=1  -w");
}

TEST_CASE("Retargeting uncovers every marked line, and no other comment") {
  CHECK(testing::Value(RetargetToSm90a(".target sm_90, x\n//sm_90a a;\n// b\n//sm_90a c;", true)) ==
        ".target sm_90a, x\n         a;\n// b\n         c;");
  CHECK(testing::Value(RetargetToSm90a(".target sm_90a\n//sm_90a a;", true)) ==
        ".target sm_90a\n         a;");
}

// Running a binary from which the marked lines have gone would give wrong results.
TEST_CASE("Retargeting refuses any other binary") {
  for (const char* binary : {"", ".target sm_80\n//sm_90a a;", ".target sm_90\nret;"})
    testing::CheckError(RetargetToSm90a(binary, true).status(), StatusCode::kDeviceError,
                        "not PTX");
}

}  // namespace
}  // namespace planreg::internal
