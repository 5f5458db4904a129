option(PLANREG_LIBFUZZER "Build the fuzzer in place of the test that replays its seeds" OFF)

set(targets harness.cc problem.cc family.cc readers.cc records.cc libfuzzer.cc)

if(NOT PLANREG_LIBFUZZER)
  add_executable(fuzz_test replay_test.cc ${targets})
  target_link_libraries(fuzz_test PRIVATE planreg_test_support planreg_manifests)
  add_test(NAME fuzz COMMAND fuzz_test)
  return()
endif()

add_executable(planreg_fuzzer ${targets})
target_compile_definitions(planreg_fuzzer PRIVATE PLANREG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(planreg_fuzzer PRIVATE -O1)
target_link_libraries(planreg_fuzzer PRIVATE planreg_manifests)
target_link_options(planreg_fuzzer PRIVATE -fsanitize=fuzzer)
