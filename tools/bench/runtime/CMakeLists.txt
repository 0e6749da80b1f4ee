target_sources(manycore-bench PRIVATE
               clients.c contest.c crowd.c job.c mps.c observe.c payload.c rows.c runner.c scale.c
               served.c sliding.c speed.c swap.c sweep.c urgent.c)
if(MANYCORE_CUDA)
    target_sources(manycore-bench PRIVATE direct.c)
    target_link_libraries(manycore-bench PRIVATE mc_probe_kernels ${CMAKE_DL_LIBS})
else()
    target_sources(manycore-bench PRIVATE direct_none.c)
endif()
