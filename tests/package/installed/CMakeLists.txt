# A project that finds an installed planreg, and builds its examples with the given COMPONENTS.
cmake_minimum_required(VERSION 3.22)
project(engine LANGUAGES C CXX)

find_package(planreg 0.1 REQUIRED COMPONENTS ${COMPONENTS})

add_executable(lookup ${EXAMPLES}/lookup.c)
target_link_libraries(lookup PRIVATE planreg::planreg)

if(planreg_writer_FOUND)
  add_executable(own_kernels ${EXAMPLES}/own_kernels.cc)
  target_link_libraries(own_kernels PRIVATE planreg::writer)
endif()

if(opencl IN_LIST COMPONENTS)
  add_executable(run_softmax ${EXAMPLES}/run_softmax.cc)
  target_link_libraries(run_softmax PRIVATE planreg::opencl)
endif()

if(onednn IN_LIST COMPONENTS)
  find_package(dnnl CONFIG REQUIRED)
  file(CONFIGURE OUTPUT onednn_version.cc CONTENT [[
#include <planreg/onednn.h>
#include <cstdio>
int main() { std::puts(planreg::onednn::Version().c_str()); }
]])
  add_executable(onednn_version onednn_version.cc)
  target_link_libraries(onednn_version PRIVATE planreg::onednn DNNL::dnnl)
endif()
