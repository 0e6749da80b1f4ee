add_library(color_support STATIC checker.c families.c pattern.c session.c)
target_link_libraries(color_support PUBLIC mc_test_support)
add_dependencies(color_support manycored manycore-executor plugin_color)

foreach(name properties cases fast)
    mc_add_test(color_${name} SOURCES test_${name}.c LIBRARIES color_support)
endforeach()
target_link_libraries(test_color_fast PRIVATE mc_plugin_api)

# The program of the manual, as tests/coloring_example.
set(manual ${PROJECT_SOURCE_DIR}/docs/coloring.md)
set(extract ${PROJECT_SOURCE_DIR}/tests/end_to_end/extract.cmake)
set(source ${CMAKE_CURRENT_BINARY_DIR}/coloring_example.c)
add_custom_command(OUTPUT ${source} DEPENDS ${manual} ${extract}
                   COMMAND ${CMAKE_COMMAND} -DFROM=${manual} -DNUMBER=1 -DTO=${source} -P ${extract})
add_executable(coloring_example ${source})
target_link_libraries(coloring_example PRIVATE manycore)
set_target_properties(coloring_example PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(test_color_cases coloring_example)
