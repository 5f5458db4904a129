// libFuzzer's entry points. It leaves arguments that start with two dashes to the program.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>

#include "tests/fuzz/targets.h"

namespace {
const planreg::fuzz::Target* chosen_target = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* argument_count, char*** arguments) {
  for (const char* argument : std::span(*arguments, *argument_count)) {
    for (const planreg::fuzz::Target& target : planreg::fuzz::kTargets) {
      if (argument == "--target=" + std::string(target.name)) chosen_target = &target;
    }
  }
  if (!chosen_target) {
    std::fputs("give --target=problem, family, readers or records\n", stderr);
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
