add_library(mc_probe_functions STATIC common.c copy.c crash.c shift.c spin.c sum.c)
target_link_libraries(mc_probe_functions PUBLIC mc_plugin_api)

if(MANYCORE_CUDA)
    # The benchmarks' baselines launch these same kernels.
    add_library(mc_probe_kernels STATIC kernels.cu)
    target_link_libraries(mc_probe_kernels PUBLIC mc_plugin_api CUDA::cudart)
    target_link_libraries(mc_probe_functions PUBLIC mc_probe_kernels)
endif()

mc_add_plugin(probe SOURCES probe.c)
target_link_libraries(plugin_probe PRIVATE mc_probe_functions)

# mc_add_probe_version(NAME VERSION): the same plugin with another version, as tests/NAME.so.
function(mc_add_probe_version name version)
    mc_add_plugin(${name} SOURCES ${PROJECT_SOURCE_DIR}/plugins/probe/probe.c)
    target_link_libraries(plugin_${name} PRIVATE mc_probe_functions)
    target_compile_definitions(plugin_${name} PRIVATE PROBE_VERSION="${version}")
    set_target_properties(plugin_${name} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()
