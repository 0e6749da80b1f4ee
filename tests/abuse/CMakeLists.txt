add_library(mc_test_rogue STATIC rogue.c visitor.c)
target_link_libraries(mc_test_rogue PUBLIC mc_test_support mc_shm)

foreach(name limits protocol users shares)
    mc_add_test(abuse_${name} SOURCES test_${name}.c LIBRARIES mc_test_rogue)
    add_dependencies(test_abuse_${name} plugin_quirks)
endforeach()
target_link_libraries(test_abuse_limits PRIVATE mc_control)

# A sanitizer must come first among the libraries, and has an allocator of its own.
if(NOT MANYCORE_SANITIZE)
    add_library(failing_malloc MODULE failing_malloc.c)
    add_library(slow_names MODULE slow_names.c)
    add_library(old_kernel MODULE old_kernel.c)
    set_target_properties(failing_malloc slow_names old_kernel PROPERTIES PREFIX ""
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
