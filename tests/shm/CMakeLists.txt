foreach(name channel formula pace ring signature)
    mc_add_test(${name} SOURCES test_${name}.c LIBRARIES mc_shm mc_test_check)
endforeach()
set_tests_properties(ring PROPERTIES LABELS threads)
