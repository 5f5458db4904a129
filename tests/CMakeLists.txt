find_package(Catch2 CONFIG REQUIRED)

# Optimising the tests' own code would take far longer than it saves.
add_compile_options(-O0)

add_library(planreg_test_support STATIC)
planreg_add_folders(planreg_test_support support)
target_compile_definitions(planreg_test_support PUBLIC PLANREG_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           PLANREG_PROGRAM_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(planreg_test_support PUBLIC planreg_private planreg Catch2::Catch2
                                                  Catch2::Catch2WithMain)

# One program for each folder of tests.
function(planreg_add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE planreg_test_support ${ARGN})
    add_test(NAME ${folder} COMMAND ${folder}_test)
  endif()
endfunction()

planreg_add_tests(problem planreg)
planreg_add_tests(expr planreg)
planreg_add_tests(store planreg_writer)
planreg_add_tests(select planreg_writer)
planreg_add_tests(threads planreg)
planreg_add_tests(write planreg_writer)
planreg_add_tests(fit planreg_writer)
planreg_add_tests(workload planreg_importer)
planreg_use_onnx(workload_test workload/onnx_text.cc)
planreg_add_tests(check planreg_importer)
planreg_add_tests(bnorm planreg_importer)
planreg_add_tests(conformance planreg_importer)
set_tests_properties(conformance PROPERTIES ENVIRONMENT PLANREG_CASES=2 COST 300)
add_test(NAME conformance_gpu COMMAND conformance_test)
set_tests_properties(conformance_gpu PROPERTIES ENVIRONMENT PLANREG_TEST_DEVICE=gpu
                                                SKIP_REGULAR_EXPRESSION "there is no OpenCL GPU")
add_test(NAME oclgrind COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conformance/oclgrind.sh
                               $<TARGET_FILE:conformance_test>)
set_tests_properties(oclgrind PROPERTIES ENVIRONMENT PLANREG_CASES=1 COST 200)

add_executable(mock_worker search/mock/mock_worker.cc)
target_link_libraries(mock_worker PRIVATE planreg_importer)
planreg_add_tests(search planreg_importer)
add_dependencies(search_test mock_worker)
planreg_add_tests(onednn planreg_importer DNNL::dnnl)
planreg_add_tests(regtool planreg_importer)

add_subdirectory(c)
planreg_add_tests(opencl planreg_importer planreg_allocation_hooks planreg_product_registry
                  ${CMAKE_DL_LIBS})
add_subdirectory(fuzz)
