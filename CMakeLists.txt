cmake_minimum_required(VERSION 3.22)
project(planreg VERSION 0.2.0 DESCRIPTION "An embedded registry of GPU kernel plans" LANGUAGES C CXX)

option(PLANREG_BUILD_IMPORTER "Build the OpenCL launcher, the importer and regtool"
       ${PROJECT_IS_TOP_LEVEL})
option(PLANREG_BUILD_OPENCL "Build the OpenCL launcher even without the importer" OFF)
option(PLANREG_BUILD_PYTHON "Build the extension of the Python package" OFF)
option(PLANREG_BUILD_TESTS "Build tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(PLANREG_INSTALL "Build the shared libraries, and add install rules" ${PROJECT_IS_TOP_LEVEL})
option(PLANREG_WERROR "Treat warnings as errors" OFF)

if(PLANREG_BUILD_IMPORTER)
  set(PLANREG_BUILD_OPENCL ON)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
else()
  # A parent's -ffast-math would remove the checks for NaN and infinity.
  add_compile_options(-fno-fast-math)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Without contraction, a predicted time has the same bits on every processor.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    -ffp-contract=off $<$<BOOL:${PLANREG_WERROR}>:-Werror>)

if(CMAKE_UNITY_BUILD)
  # GCC takes the sources that a unity file includes for headers.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()

include(cmake/dependencies.cmake)
include(cmake/sources.cmake)

add_subdirectory(schema)
add_subdirectory(lib)
add_subdirectory(importer)
include(cmake/libraries.cmake)
if(PLANREG_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(PLANREG_BUILD_IMPORTER)
  if(PLANREG_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
  add_subdirectory(tools)
endif()

if(PLANREG_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/package.cmake)
  endif()
endif()
