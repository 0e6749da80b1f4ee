# To add a target, call mc_add_fuzzer() here and give it seeds in seeds.py.
add_library(fuzz_support STATIC support.c)
target_link_libraries(fuzz_support PUBLIC mc_base)
add_library(fuzz_graph_check STATIC graph_check.c)
target_link_libraries(fuzz_graph_check PUBLIC fuzz_support mc_formats)

mc_add_fuzzer(graph SOURCES fuzz_graph.c LIBRARIES fuzz_graph_check)
mc_add_fuzzer(tar SOURCES fuzz_tar.c LIBRARIES fuzz_graph_check)
mc_add_fuzzer(colors SOURCES fuzz_colors.c LIBRARIES fuzz_support mc_formats)
mc_add_fuzzer(samples SOURCES fuzz_samples.c LIBRARIES fuzz_support mc_formats)
mc_add_fuzzer(taskfile SOURCES fuzz_taskfile.c LIBRARIES fuzz_support mc_config)
if(TARGET mc_gateway_input)
    mc_add_fuzzer(gateway SOURCES fuzz_gateway.c LIBRARIES fuzz_support mc_gateway_input)
endif()
