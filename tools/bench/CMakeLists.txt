target_sources(mc_cli PRIVATE loop.c) # for `bench --task`

add_executable(manycore-bench
               loop.c worker.c runtime/call.c runtime/payload.c runtime/served.c runtime/sliding.c
               runtime/work.c color/baselines.c color/graphs.c color/rules.c color/served.c)
# OpenMP only shortens work that is off the clock: making graphs, and checking results.
find_package(OpenMP QUIET COMPONENTS C)
target_link_libraries(manycore-bench PRIVATE mc_formats manycore PkgConfig::jansson
                      $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C>)
if(MANYCORE_CUDA)
    target_sources(manycore-bench PRIVATE color/rivals.cu runtime/direct.c runtime/spectra.cu)
    target_link_libraries(manycore-bench PRIVATE mc_probe_kernels CUDA::cufft)
endif()
