add_library(color_support STATIC checker.c families.c pattern.c session.c)
target_link_libraries(color_support PUBLIC mc_test_support)
add_dependencies(color_support plugin_color)

foreach(name properties cases fast)
    mc_add_test(color_${name} SOURCES test_${name}.c LIBRARIES color_support)
endforeach()
target_link_libraries(test_color_fast PRIVATE mc_plugin_api)
