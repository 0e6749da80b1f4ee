# v1/ holds the public headers as first released, and files of that release. Never edit it.
add_library(plugin_frozen MODULE frozen.c)
target_include_directories(plugin_frozen SYSTEM PRIVATE v1)
set_target_properties(plugin_frozen PROPERTIES PREFIX "" OUTPUT_NAME frozen
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(frozen_declarations OBJECT declarations.c)
target_link_libraries(frozen_declarations PRIVATE manycore)
set_target_properties(frozen_declarations PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
