mc_add_test(signal_state SOURCES test_state.c LIBRARIES mc_shm mc_plugin_api)
target_compile_definitions(test_signal_state PRIVATE SIGNAL_PATH="$<TARGET_FILE:plugin_signal>")
add_dependencies(test_signal_state plugin_signal)
