# What the project's own targets use to see private headers. Users never link it.
add_library(planreg_private INTERFACE)
target_include_directories(planreg_private INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(planreg_private INTERFACE planreg_schema PkgConfig::lmdb PkgConfig::xxhash
                                                fmt::fmt Threads::Threads)

add_library(planreg)
add_library(planreg::planreg ALIAS planreg)
planreg_add_folders(planreg base problem expr store select plan c)
target_include_directories(planreg PUBLIC include)
target_compile_features(planreg PUBLIC cxx_std_20)
# These let the column loops vectorise; none changes a result.
target_compile_options(planreg PRIVATE -fno-math-errno -fno-trapping-math -fopenmp-simd)
target_link_libraries(planreg PRIVATE planreg_private)

if(PLANREG_BUILD_IMPORTER)
  add_library(planreg_opencl)
  add_library(planreg::opencl ALIAS planreg_opencl)
  planreg_add_folders(planreg_opencl opencl)
  target_include_directories(planreg_opencl PUBLIC opencl/include)
  target_link_libraries(planreg_opencl PUBLIC planreg OpenCL::OpenCL PRIVATE planreg_private)
endif()
