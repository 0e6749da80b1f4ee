# v1/ is the plugin interface as first released. Never edit it.
add_library(plugin_frozen MODULE frozen.c)
target_include_directories(plugin_frozen SYSTEM PRIVATE v1)
set_target_properties(plugin_frozen PROPERTIES PREFIX "" OUTPUT_NAME frozen
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
