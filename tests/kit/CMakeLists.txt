mc_add_plugin(flawed SOURCES flawed.c)
set_target_properties(plugin_flawed PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
