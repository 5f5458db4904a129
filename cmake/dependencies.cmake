find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED)
# A parent project may bring its own.
if(NOT TARGET fmt::fmt)
  find_package(fmt CONFIG REQUIRED)
endif()
# The results go in the cache, which a parent project shares.
pkg_check_modules(planreg_lmdb REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(planreg_xxhash REQUIRED IMPORTED_TARGET libxxhash)

if(PLANREG_BUILD_OPENCL)
  find_package(OpenCL REQUIRED)
endif()

if(PLANREG_BUILD_IMPORTER)
  find_package(dnnl CONFIG REQUIRED)
  find_package(tomlplusplus CONFIG REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(Protobuf REQUIRED)
  find_package(ONNX CONFIG REQUIRED)
  find_library(CSV_LIBRARY csv REQUIRED)
endif()
