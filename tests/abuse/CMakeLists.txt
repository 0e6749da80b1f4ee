add_library(mc_test_rogue STATIC rogue.c)
target_link_libraries(mc_test_rogue PUBLIC mc_test_support mc_shm)

foreach(name protocol users)
    mc_add_test(abuse_${name} SOURCES test_${name}.c LIBRARIES mc_test_rogue)
    add_dependencies(test_abuse_${name} manycored manycore-executor plugin_quirks)
endforeach()
