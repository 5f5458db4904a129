find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED)
# A parent project may bring its own.
if(NOT TARGET fmt::fmt)
  find_package(fmt CONFIG REQUIRED)
endif()
# The results go in the cache, which a parent project shares.
pkg_check_modules(planreg_lmdb REQUIRED IMPORTED_TARGET lmdb)
if(planreg_lmdb_VERSION VERSION_GREATER_EQUAL 1)
  message(FATAL_ERROR "planreg needs LMDB 0.9. LMDB ${planreg_lmdb_VERSION} has another file format "
                      "and cannot open registries. Put 0.9's lmdb.pc first in PKG_CONFIG_PATH.")
endif()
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
