add_library(signal_rig STATIC rig.c)
target_link_libraries(signal_rig PUBLIC fuzz_support mc_shm mc_plugin_api)
target_compile_definitions(signal_rig PRIVATE SIGNAL_PATH="$<TARGET_FILE:plugin_signal>")
add_dependencies(signal_rig plugin_signal)

mc_add_test(signal_state SOURCES test_state.c LIBRARIES signal_rig)
mc_add_fuzzer(steps SOURCES fuzz_steps.c LIBRARIES signal_rig)
