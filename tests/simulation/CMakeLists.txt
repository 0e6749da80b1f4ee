add_library(mc_simulation OBJECT checks.c clients.c executors.c fairness.c main.c nodes.c)
target_link_libraries(mc_simulation PUBLIC mc_core m)

function(add_simulation name)
    add_executable(test_${name} ${ARGN})
    target_link_libraries(test_${name} PRIVATE mc_simulation mc_core)
    set_target_properties(test_${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND test_${name} 1000000)
endfunction()

add_simulation(simulation)

# The same with one line of the core made wrong: the simulation must say what broke.
function(plant_bug name file right wrong complaint)
    set(original ${PROJECT_SOURCE_DIR}/daemon/control/core/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
    file(READ ${original} text)
    string(FIND "${text}" "${right}" at)
    if(at LESS 0)
        message(FATAL_ERROR "${file} no longer holds '${right}'; plant bug ${name} elsewhere")
    endif()
    string(REPLACE "${right}" "${wrong}" text "${text}")
    file(CONFIGURE OUTPUT planted_${name}.c CONTENT "${text}" @ONLY)
    add_simulation(planted_${name} ${CMAKE_CURRENT_BINARY_DIR}/planted_${name}.c)
    set_target_properties(test_planted_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    set_tests_properties(planted_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${complaint}")
endfunction()

plant_bug(priority ladder.c "return stay->priority < waiter->terms.priority"
          "return stay->priority != waiter->terms.priority" "by a lower priority")
plant_bug(grace ladder.c "stay->stop_ns, core->grace_ns" "stay->stop_ns, 2 * core->grace_ns"
          "outlasts its bound")
plant_bug(mode modes.c "lane == core->lane &&" "core->lane != LANE_SINGLE &&" "two modes run at once")
plant_bug(valid modes.c "core->busy | (idle & ~spare)" "core->busy | (job->pipeline ? idle & ~spare : core->shared)"
          "more than one valid slot|beyond the slots")
plant_bug(turns core.c "return due ? other : own" "return due && !own ? other : own"
          "makes no progress|less than their share")
plant_bug(weight share.c "spent.gpu_ns * share->cost" "spent.gpu_ns" "less than their share")
plant_bug(time turns.c "span_ns / core->payers" "span_ns" "less than their share")
plant_bug(checkpoint pipeline.c "stay, !pipeline->area" "stay, pipeline->area" "meets the state of")
plant_bug(node pool.c "if (!run->pins)" "if (run->pins == UINT32_MAX)" "a node is lost")
plant_bug(build ladder.c "kind != FLIGHT_BUILD" "kind != FLIGHT_CHECKPOINT" "before its first batch")
plant_bug(stack device.c "held += stay->jobs[i]->device_bytes" "held += 0" "the ladder does not know of")
