find_package(SQLite3 REQUIRED)

add_executable(planreg_lookup_bench)
planreg_add_folders(planreg_lookup_bench lookup)
target_compile_definitions(planreg_lookup_bench
                           PRIVATE PLANREG_FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/h200_conv_f16.reg")
target_link_libraries(planreg_lookup_bench PRIVATE planreg::writer SQLite::SQLite3 fmt::fmt
                                                   Threads::Threads)

add_subdirectory(clblast)
add_subdirectory(onednn)

add_executable(planreg_packed_bench packed/packed_bench.cc)
target_link_libraries(planreg_packed_bench PRIVATE planreg_importer)
