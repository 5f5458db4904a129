# What the project's own targets use to see private headers. Users never link it.
add_library(planreg_private INTERFACE)
target_include_directories(planreg_private INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(planreg_private INTERFACE planreg_schema PkgConfig::planreg_lmdb
                                                PkgConfig::planreg_xxhash fmt::fmt Threads::Threads)

# The only private code that the launcher uses. It has no state, so each shared library has a copy.
add_library(planreg_base OBJECT)
planreg_add_folders(planreg_base base)
target_include_directories(planreg_base PRIVATE include)
target_link_libraries(planreg_base PRIVATE planreg_private)

add_library(planreg STATIC $<TARGET_OBJECTS:planreg_base>)
planreg_add_folders(planreg problem expr model store select plan api)
target_include_directories(planreg PUBLIC include)
target_compile_features(planreg PUBLIC cxx_std_20)
# These let the column loops vectorise; none changes a result.
target_compile_options(planreg PRIVATE -fno-math-errno -fno-trapping-math -fopenmp-simd)
# Otherwise GCC inlines no function that a shared library might export.
target_compile_options(planreg PRIVATE -fno-semantic-interposition)
target_link_libraries(planreg PRIVATE planreg_private)

# What the launchers share. Like the base, it has no state.
add_library(planreg_launch OBJECT)
planreg_add_folders(planreg_launch launch)
target_link_libraries(planreg_launch PRIVATE planreg planreg_private)

# It loads NVIDIA's libraries at run time, and so needs no toolkit to build.
add_library(planreg_cuda STATIC $<TARGET_OBJECTS:planreg_launch>)
planreg_add_folders(planreg_cuda cuda)
target_include_directories(planreg_cuda PUBLIC cuda/include)
target_link_libraries(planreg_cuda PUBLIC planreg PRIVATE planreg_private ${CMAKE_DL_LIBS})

# Header-only. Its user links a oneDNN of their own.
add_library(planreg_onednn INTERFACE)
target_include_directories(planreg_onednn INTERFACE onednn/include)
target_link_libraries(planreg_onednn INTERFACE planreg)

if(PLANREG_BUILD_OPENCL)
  add_library(planreg_opencl STATIC $<TARGET_OBJECTS:planreg_launch>)
  planreg_add_folders(planreg_opencl opencl)
  target_include_directories(planreg_opencl PUBLIC opencl/include)
  target_link_libraries(planreg_opencl PUBLIC planreg OpenCL::OpenCL PRIVATE planreg_private)
endif()
