add_executable(onednn_bench onednn_bench.cc)
target_link_libraries(onednn_bench PRIVATE planreg_importer DNNL::dnnl)
