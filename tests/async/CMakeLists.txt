# The asynchronous test back end. The folder async/ of the build holds what differs from the build
# itself, under the same names, and MANYCORE_TEST_BACKEND=async makes the tests look there first.
set(tree ${PROJECT_BINARY_DIR}/async)

add_executable(async_executor backend.c foreign.c grid.c memory.c stream.c
               ${PROJECT_SOURCE_DIR}/daemon/executor/main.c)
target_link_libraries(async_executor PRIVATE mc_executor)
target_link_options(async_executor PRIVATE LINKER:--wrap=mc_tables_read_function)
set_target_properties(async_executor PROPERTIES OUTPUT_NAME manycore-executor
                      RUNTIME_OUTPUT_DIRECTORY ${tree}/bin)

# manycored starts the executor that lies beside it, so a link would not do.
add_custom_command(OUTPUT ${tree}/bin/manycored DEPENDS manycored
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:manycored> ${tree}/bin/manycored)
add_custom_target(async_backend ALL DEPENDS ${tree}/bin/manycored)
add_dependencies(async_backend async_executor)

if(TARGET mc_python)
    add_library(async_module MODULE backend.c foreign.c grid.c memory.c stream.c)
    target_link_libraries(async_module PRIVATE mc_python)
    target_link_options(async_module PRIVATE LINKER:--wrap=mc_tables_read_function)
    set_target_properties(async_module PROPERTIES OUTPUT_NAME executor PREFIX ""
                          LIBRARY_OUTPUT_DIRECTORY ${tree}/libexec/manycore)
    add_dependencies(async_backend async_module)
endif()

file(MAKE_DIRECTORY ${tree}/plugins)
foreach(name array color signal)
    file(CREATE_LINK ../../plugins/${name}.so ${tree}/plugins/${name}.so SYMBOLIC)
endforeach()

# An object library, since nothing refers to the mark in runtime.c.
set(probe ${PROJECT_SOURCE_DIR}/plugins/probe)
get_target_property(bodies mc_probe_functions SOURCES)
list(TRANSFORM bodies PREPEND ${probe}/)
add_library(async_bodies OBJECT runtime.c ${bodies})
target_link_libraries(async_bodies PUBLIC mc_base mc_plugin_api)
target_include_directories(async_bodies BEFORE PUBLIC include)
target_compile_definitions(async_bodies PUBLIC MC_HAVE_CUDA)

function(add_async_plugin folder name source)
    add_library(async_${name} MODULE ${source})
    target_link_libraries(async_${name} PRIVATE async_bodies)
    target_compile_definitions(async_${name} PRIVATE ${ARGN})
    set_target_properties(async_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${tree}/${folder})
    add_dependencies(async_backend async_${name})
endfunction()

add_async_plugin(plugins probe ${probe}/probe.c)
add_async_plugin(tests probe_swapped ${probe}/probe.c PROBE_VERSION="swapped")
add_async_plugin(tests/executor quirks ../executor/quirks.c)
