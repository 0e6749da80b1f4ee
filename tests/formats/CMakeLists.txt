add_library(formats_support STATIC support.c pack.c)
target_link_libraries(formats_support PUBLIC mc_formats PkgConfig::cmocka)

foreach(name graph_formats edge_lists packed_graphs large_graphs graph_manifest color_files
             output_files sample_files)
    mc_add_test(${name} SOURCES test_${name}.c LIBRARIES formats_support)
endforeach()
set_tests_properties(large_graphs PROPERTIES LABELS threads)
