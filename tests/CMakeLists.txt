find_package(Catch2 CONFIG REQUIRED)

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
planreg_add_tests(write planreg_writer)
planreg_add_tests(fit planreg_writer)
planreg_add_tests(workload planreg_importer)
planreg_use_onnx(workload_test workload/onnx_text.cc)
planreg_add_tests(check planreg_importer)
planreg_add_tests(conformance planreg_importer)
planreg_add_tests(search planreg_importer)
planreg_add_tests(regtool planreg_importer)

add_subdirectory(c)
planreg_add_tests(opencl planreg_importer planreg_allocation_hooks planreg_product_registry
                  ${CMAKE_DL_LIBS})
