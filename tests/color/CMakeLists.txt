add_library(color_support STATIC checker.c families.c pattern.c session.c)
target_link_libraries(color_support PUBLIC mc_test_support)
add_dependencies(color_support plugin_color)

foreach(name properties cases fast given regular threads validate)
    mc_add_test(color_${name} SOURCES test_${name}.c LIBRARIES color_support)
endforeach()
target_link_libraries(test_color_fast PRIVATE mc_plugin_api)

# The plugin's own objects, with spoiler.c between the entry and the task.
add_library(plugin_color_spoilt MODULE spoiler.c $<TARGET_OBJECTS:plugin_color>)
target_link_libraries(plugin_color_spoilt PRIVATE $<TARGET_PROPERTY:plugin_color,LINK_LIBRARIES>)
target_include_directories(plugin_color_spoilt PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(plugin_color_spoilt PRIVATE $<TARGET_PROPERTY:plugin_color,LINK_OPTIONS>
                    LINKER:--wrap=color_task)
set_target_properties(plugin_color_spoilt PROPERTIES PREFIX "" OUTPUT_NAME color_spoilt
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
if(MANYCORE_CUDA)
    set_target_properties(plugin_color_spoilt PROPERTIES LINKER_LANGUAGE CUDA)
endif()
add_dependencies(test_color_validate plugin_color_spoilt)
