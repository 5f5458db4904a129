set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)

add_library(planreg_allocation_hooks OBJECT allocation_hooks.cc)
target_include_directories(planreg_allocation_hooks PUBLIC ${PROJECT_SOURCE_DIR})
add_library(planreg_product_registry STATIC product_registry.cc)
target_link_libraries(planreg_product_registry PUBLIC planreg_writer planreg_private)

function(planreg_add_c_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${test_SOURCES} check.c)
  target_compile_definitions(${name}_test PRIVATE FIXTURE_DIR="${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${name}_test PRIVATE planreg_allocation_hooks ${test_LIBRARIES})
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD OFF)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# The first program also writes the registries that the others read.
planreg_add_c_test(c_writer SOURCES writer_test.c fixtures.c LIBRARIES planreg_product_registry)
planreg_add_c_test(c_launch SOURCES launch_test.c LIBRARIES planreg OpenCL::OpenCL)
# With every object of the library and every library that it names, used by this program or not.
planreg_add_c_test(
  c_lookup
  SOURCES lookup_test.c problem_test.c selection_test.c misuse_test.c hot_path_test.c
  LIBRARIES -Wl,--no-as-needed,--whole-archive planreg -Wl,--no-whole-archive Threads::Threads)
set_tests_properties(c_writer PROPERTIES FIXTURES_SETUP c_registries)
set_tests_properties(c_lookup c_launch PROPERTIES FIXTURES_REQUIRED c_registries)

set(check_links -DCMAKE_NM=${CMAKE_NM} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_links.cmake)
add_test(NAME lookup_links_no_device_library
         COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:c_lookup_test> ${check_links})
add_test(NAME link_check_finds_device_libraries
         COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:regtool> ${check_links})
set_tests_properties(
  link_check_finds_device_libraries
  PROPERTIES PASS_REGULAR_EXPRESSION
             "loads[^:]*libOpenCL.*loads[^:]*libdnnl.*calls cl[A-Z].*calls dnnl_")
