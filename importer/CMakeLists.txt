add_library(planreg_writer STATIC)
planreg_add_folders(planreg_writer writer)
target_include_directories(planreg_writer PUBLIC writer/include)
target_link_libraries(planreg_writer PUBLIC planreg PRIVATE planreg_private)

if(PLANREG_BUILD_IMPORTER)
  file(GLOB_RECURSE family_files CONFIGURE_DEPENDS ../kernels/*.toml ../kernels/*.cl)
  set(embedded ${PROJECT_BINARY_DIR}/generated/embedded_families.cc)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${family_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
  set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

  add_library(planreg_importer STATIC ${embedded})
  add_library(planreg::importer ALIAS planreg_importer)
  planreg_add_folders(planreg_importer inspect readers operations tuner backends)
  target_link_libraries(
    planreg_importer
    PUBLIC planreg_writer planreg_opencl planreg_onednn planreg_private nlohmann_json::nlohmann_json
    PRIVATE DNNL::dnnl tomlplusplus::tomlplusplus ${CSV_LIBRARY})
  planreg_use_onnx(planreg_importer readers/onnx/onnx_inference.cc readers/onnx/onnx_model.cc)
endif()
