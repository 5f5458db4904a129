#include "lib/launch/program_text.h"

#include <string_view>

#include "lib/base/error.h"

namespace planreg::internal {

std::string JoinSources(const PlanStep& step) {
  std::string source;
  for (const std::string_view part : step.sources) source.append(part).push_back('\n');
  return source;
}

bool TakeSm90aOption(std::string* options) {
  constexpr std::string_view kOption = "-planreg-sm-90a";
  const size_t at = options->find(kOption);
  if (at != std::string::npos) options->erase(at, kOption.size());
  return at != std::string::npos;
}

Result<std::string> RetargetToSm90a(std::string ptx, bool has_hidden_instructions) {
  constexpr std::string_view kTarget = ".target sm_90";
  constexpr std::string_view kCover = "//sm_90a ";
  const size_t target = ptx.find(kTarget);
  if (target == std::string::npos ||
      (has_hidden_instructions && ptx.find(kCover) == std::string::npos)) {
    return Error(StatusCode::kDeviceError,
                 "compiling for sm_90a failed: the driver's binary is not PTX for sm_90 "
                 "with lines marked '{}'",
                 kCover);
  }
  if (ptx[target + kTarget.size()] != 'a') ptx.insert(target + kTarget.size(), 1, 'a');
  for (size_t at = ptx.find(kCover); at != std::string::npos; at = ptx.find(kCover, at))
    ptx.replace(at, kCover.size(), kCover.size(), ' ');
  return ptx;
}

}  // namespace planreg::internal
