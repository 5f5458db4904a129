option(PLANREG_LIBFUZZER "Build the fuzzer in place of the test that replays its seeds" OFF)

set(targets harness.cc problem.cc family.cc readers.cc records.cc libfuzzer.cc)

if(NOT PLANREG_LIBFUZZER)
  add_executable(fuzz_test replay_test.cc ${targets})
  target_link_libraries(fuzz_test PRIVATE planreg_test_support planreg_importer)
  add_test(NAME fuzz COMMAND fuzz_test)
  return()
endif()

# Of the importer, only the readers of text: the rest would double the time of the build.
set(importer ${PROJECT_SOURCE_DIR}/importer)
file(GLOB_RECURSE readers CONFIGURE_DEPENDS ${importer}/readers/*.cc
     ${importer}/tuner/manifests/*.cc)
list(FILTER readers EXCLUDE REGEX "/(onnx_[a-z_]*|workload_file)\\.cc$")
add_custom_command(
  OUTPUT embedded_families.cc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=embedded_families.cc
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)
add_library(planreg_fuzzed_readers STATIC ${readers} embedded_families.cc)
target_compile_options(planreg_fuzzed_readers PUBLIC -O1)
target_link_libraries(planreg_fuzzed_readers PUBLIC planreg_writer planreg_private
                      PRIVATE tomlplusplus::tomlplusplus ${CSV_LIBRARY})

add_executable(planreg_fuzzer ${targets})
target_compile_definitions(planreg_fuzzer PRIVATE PLANREG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(planreg_fuzzer PRIVATE planreg_fuzzed_readers)
target_link_options(planreg_fuzzer PRIVATE -fsanitize=fuzzer)
