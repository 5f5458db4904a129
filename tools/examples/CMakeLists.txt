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

add_executable(example_resnet resnet/cuda_device.cc resnet/engine.cc resnet/main.cc
                              resnet/network.cc resnet/opencl_device.cc resnet/reference.cc)
target_link_libraries(example_resnet PRIVATE planreg::opencl planreg::cuda DNNL::dnnl CLI11::CLI11)
if(CUDAToolkit_FOUND)
  add_custom_command(
    OUTPUT cuda_kernels.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -c -O2 -std=c++20 -Xcompiler=-fPIC --Werror=all-warnings
            -gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_90,code=sm_90
            ${CMAKE_CURRENT_SOURCE_DIR}/resnet/cuda_kernels.cu -o cuda_kernels.o
    DEPENDS resnet/cuda_kernels.cu resnet/cuda_kernels.h resnet/network.h
    VERBATIM)
  target_sources(example_resnet PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cuda_kernels.o)
  target_compile_definitions(example_resnet PRIVATE HAS_CUDA_TOOLKIT)
  target_link_libraries(example_resnet PRIVATE CUDA::cudart_static)
endif()
add_test(NAME example_resnet_cuda
         COMMAND example_resnet ${PROJECT_SOURCE_DIR}/tools/registries/hopper.planreg --api cuda
                 --image 64 --batch 2 --runs 1)
set_tests_properties(example_resnet_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "there is no CUDA")
add_test(NAME example_build_resnet COMMAND regtool build -o resnet.planreg --device cpu --dir FWD_I
                                           --dt f16 --budget 15s --fresh)
add_test(NAME example_resnet COMMAND example_resnet resnet.planreg --image 20 --batch 1,3 --runs 1)
set_tests_properties(example_build_resnet PROPERTIES FIXTURES_SETUP resnet_registry)
set_tests_properties(example_resnet PROPERTIES FIXTURES_REQUIRED resnet_registry)
