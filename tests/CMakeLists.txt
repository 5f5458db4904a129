find_package(Catch2 CONFIG REQUIRED)

# Optimising the tests' own code would take far longer than it saves.
add_compile_options(-O0)

add_library(planreg_test_support STATIC)
planreg_add_folders(planreg_test_support support)
target_compile_definitions(planreg_test_support PUBLIC PLANREG_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           PLANREG_PROGRAM_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(planreg_test_support PUBLIC planreg_private planreg Catch2::Catch2
                                                  Catch2::Catch2WithMain)

# One program for each folder of tests, named after the folder's last part.
# With READS_SHARED, its tests that are tagged [shared] become a second entry, which ctest shows as
# skipped where the reference data is absent. Any other test fails without its data.
# With RUNS_REGTOOL, so do those tagged [regtool], which sanitizers leave out.
function(planreg_add_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 test "READS_SHARED;RUNS_REGTOOL" "" "")
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE planreg_test_support ${test_UNPARSED_ARGUMENTS})
  add_test(NAME ${name} COMMAND ${name}_test
           ~[.]$<$<BOOL:${test_READS_SHARED}>:~[shared]>$<$<BOOL:${test_RUNS_REGTOOL}>:~[regtool]>)
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "SKIPPED: no reference data")
  if(test_READS_SHARED)
    add_test(NAME ${name}_shared COMMAND ${name}_test [shared])
    set_tests_properties(${name}_shared PROPERTIES FAIL_REGULAR_EXPRESSION "No test cases matched"
                                                   SKIP_REGULAR_EXPRESSION "no reference data")
  endif()
  if(test_RUNS_REGTOOL)
    add_test(NAME ${name}_regtool COMMAND ${name}_test [regtool])
    set_tests_properties(${name}_regtool PROPERTIES FAIL_REGULAR_EXPRESSION "No test cases matched")
  endif()
endfunction()

planreg_add_tests(lib/problem planreg)
planreg_add_tests(lib/expr planreg)
planreg_add_tests(lib/store planreg_writer)
planreg_add_tests(lib/select planreg_writer)
planreg_add_tests(lib/threads planreg)
planreg_add_tests(importer/writer planreg_writer)
planreg_add_tests(importer/fit planreg_writer)
planreg_add_tests(importer/readers READS_SHARED RUNS_REGTOOL planreg_readers)
planreg_use_onnx(readers_test)
planreg_add_tests(importer/inspect planreg_inspect nlohmann_json::nlohmann_json)
planreg_add_tests(importer/operations planreg_importer)
planreg_add_tests(kernels/bnorm planreg_importer)
planreg_add_tests(kernels/conformance planreg_importer)
planreg_add_tests(kernels/hopper planreg_importer)
target_sources(bnorm_test PRIVATE importer/operations/draw_traits.cc)
target_sources(conformance_test PRIVATE importer/operations/draw_traits.cc)
target_sources(hopper_test PRIVATE importer/operations/draw_traits.cc)
set_tests_properties(conformance PROPERTIES ENVIRONMENT PLANREG_CASES=2 COST 300)
add_test(NAME conformance_gpu COMMAND conformance_test)
set_tests_properties(conformance_gpu PROPERTIES ENVIRONMENT PLANREG_TEST_DEVICE=gpu
                                                SKIP_REGULAR_EXPRESSION "there is no GPU")
add_test(NAME oclgrind COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/conformance/oclgrind.sh
                               $<TARGET_FILE:conformance_test>)
set_tests_properties(oclgrind PROPERTIES ENVIRONMENT PLANREG_CASES=1 COST 200)

add_library(mock_backend OBJECT importer/tuner/mock/mock_backend.cc)
target_link_libraries(mock_backend PUBLIC planreg_importer)
add_executable(mock_worker importer/tuner/mock/mock_worker.cc)
target_link_libraries(mock_worker PRIVATE mock_backend)
planreg_add_tests(importer/tuner READS_SHARED mock_backend)
add_dependencies(tuner_test mock_worker)
planreg_add_tests(importer/onednn READS_SHARED planreg_importer DNNL::dnnl)
planreg_add_tests(tools/regtool READS_SHARED planreg_importer planreg_product_registry)
add_library(other_driver MODULE tools/regtool/other_driver/other_driver.cc)
target_link_libraries(other_driver PRIVATE planreg_opencl ${CMAKE_DL_LIBS})
set_target_properties(other_driver PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                        ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(regtool_test other_driver)

add_subdirectory(lib/c)
planreg_add_tests(lib/opencl planreg_importer planreg_allocation_hooks planreg_product_registry
                  ${CMAKE_DL_LIBS})
add_subdirectory(lib/cuda)

add_dependencies(regtool_test stand_in_cuda stand_in_opencl)
add_test(NAME conformance_cuda COMMAND conformance_test [families],[wide])
set_tests_properties(
  conformance_cuda PROPERTIES ENVIRONMENT "PLANREG_TEST_BACKEND=cuda;PLANREG_TEST_DEVICE=gpu"
                              SKIP_REGULAR_EXPRESSION "there is no GPU")
add_test(NAME conformance_cuda_stand_in COMMAND conformance_test [families])
set_tests_properties(
  conformance_cuda_stand_in
  PROPERTIES ENVIRONMENT
             "PLANREG_TEST_BACKEND=cuda;PLANREG_TEST_DEVICE=0;PLANREG_FAMILY=matmul_;PLANREG_CASES=1"
             ENVIRONMENT_MODIFICATION ${on_stand_in})
add_subdirectory(fuzz)
