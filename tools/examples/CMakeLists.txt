add_executable(example_own_kernels own_kernels.cc)
target_link_libraries(example_own_kernels PRIVATE planreg::writer)
add_test(NAME example_own_kernels COMMAND example_own_kernels own_kernels.planreg)

add_executable(example_lookup lookup.c)
set_target_properties(example_lookup PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
target_link_libraries(example_lookup PRIVATE planreg::planreg)
add_test(NAME example_lookup COMMAND example_lookup own_kernels.planreg)
set_tests_properties(example_own_kernels PROPERTIES FIXTURES_SETUP own_kernels_registry)
set_tests_properties(example_lookup PROPERTIES FIXTURES_REQUIRED own_kernels_registry)

add_executable(example_run_softmax run_softmax.cc)
target_link_libraries(example_run_softmax PRIVATE planreg::opencl)
add_test(NAME example_build_softmax
         COMMAND regtool build -o softmax.planreg --family ${CMAKE_CURRENT_SOURCE_DIR}/softmax
                 --budget 10s --fresh)
add_test(NAME example_run_softmax COMMAND example_run_softmax softmax.planreg)
set_tests_properties(example_build_softmax PROPERTIES FIXTURES_SETUP softmax_registry)
set_tests_properties(example_run_softmax PROPERTIES FIXTURES_REQUIRED softmax_registry)
