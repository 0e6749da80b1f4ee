function(add_test_library name source)
    mc_add_plugin(${name} SOURCES ${source})
    target_compile_definitions(plugin_${name} PRIVATE ${ARGN})
    set_target_properties(plugin_${name} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_test_library(no_entry unfit.c NO_ENTRY)
add_test_library(other_abi unfit.c OTHER_ABI)
add_test_library(missing_symbol unfit.c MISSING_SYMBOL)
add_test_library(bad_formula unfit.c BAD_FORMULA)
add_test_library(bad_default unfit.c BAD_DEFAULT)
add_test_library(namesake namesake.c)
add_test_library(awkward ../python_suite/package/awkward.c)
add_test_library(fusing ../python_suite/package/fusing.c)
add_test_library(quirks quirks.c)
if(MANYCORE_CUDA)
    target_link_libraries(plugin_quirks PRIVATE CUDA::cudart)
endif()

add_library(executor_rig STATIC rig.c)
target_link_libraries(executor_rig PUBLIC mc_shm mc_test_check)
target_compile_definitions(executor_rig PUBLIC PROBE="$<TARGET_FILE:plugin_probe>"
                           FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(executor_rig manycore-executor plugin_probe plugin_quirks plugin_no_entry
                 plugin_other_abi plugin_missing_symbol plugin_bad_formula plugin_bad_default
                 async_backend)

mc_add_test(executor_crew SOURCES test_crew.c LIBRARIES mc_executor)
mc_add_test(executor_tables SOURCES test_tables.c LIBRARIES mc_executor)
mc_add_test(executor_loader SOURCES test_loader.c LIBRARIES executor_rig)
mc_add_test(executor_task SOURCES test_task.c LIBRARIES executor_rig)
mc_add_test(executor_pipeline SOURCES test_pipeline.c LIBRARIES executor_rig)
set_tests_properties(executor_crew executor_task executor_pipeline PROPERTIES LABELS threads)
