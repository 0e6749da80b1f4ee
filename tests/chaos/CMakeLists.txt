mc_add_test(chaos SOURCES test_chaos.c worker.c LIBRARIES mc_test_support)
add_dependencies(test_chaos plugin_probe_swapped)
