add_library(planreg_writer STATIC)
planreg_add_folders(planreg_writer writer)
target_include_directories(planreg_writer PUBLIC writer/include)
target_link_libraries(planreg_writer PUBLIC planreg PRIVATE planreg_private)

if(PLANREG_BUILD_IMPORTER)
  file(GLOB_RECURSE family_files CONFIGURE_DEPENDS ../kernels/*.toml ../kernels/*.cl ../kernels/*.cu
       ../kernels/*.cuh)
  set(embedded ${PROJECT_BINARY_DIR}/generated/embedded_families.cc)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${family_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
  set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

  # These two read what users write. They need no GPU, so sanitizers and the fuzzer build them alone.
  add_library(planreg_readers STATIC)
  planreg_add_folders(planreg_readers readers)
  target_link_libraries(planreg_readers PUBLIC planreg_writer planreg_private
                        PRIVATE nlohmann_json::nlohmann_json ${CSV_LIBRARY})
  planreg_use_onnx(planreg_readers)

  add_library(planreg_manifests STATIC ${embedded})
  planreg_add_folders(planreg_manifests tuner/manifests)
  target_link_libraries(planreg_manifests PUBLIC planreg_readers PRIVATE tomlplusplus::tomlplusplus)

  add_library(planreg_inspect STATIC)
  planreg_add_folders(planreg_inspect inspect)
  target_link_libraries(planreg_inspect PUBLIC planreg_writer planreg_private
                        PRIVATE nlohmann_json::nlohmann_json)

  add_library(planreg_importer STATIC)
  add_library(planreg::importer ALIAS planreg_importer)
  planreg_add_folders(planreg_importer operations tuner/device tuner/pack tuner/scoring tuner/search
                      tuner/workers backends)
  target_link_libraries(
    planreg_importer PUBLIC planreg_manifests planreg_inspect planreg_opencl planreg_cuda planreg_onednn
                            nlohmann_json::nlohmann_json PRIVATE DNNL::dnnl)
endif()
