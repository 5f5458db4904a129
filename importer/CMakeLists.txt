add_library(planreg_writer)
add_library(planreg::writer ALIAS planreg_writer)
planreg_add_folders(planreg_writer fit write ../lib/base)
target_include_directories(planreg_writer PUBLIC include)
target_link_libraries(planreg_writer PUBLIC planreg PRIVATE planreg_private Eigen3::Eigen)

if(PLANREG_BUILD_IMPORTER)
  add_library(planreg_importer STATIC)
  add_library(planreg::importer ALIAS planreg_importer)
  planreg_add_folders(planreg_importer workload family check bench search ../lib/base)
  target_link_libraries(
    planreg_importer
    PUBLIC planreg_writer planreg_opencl planreg_private nlohmann_json::nlohmann_json
    PRIVATE DNNL::dnnl tomlplusplus::tomlplusplus ${CSV_LIBRARY})
endif()
