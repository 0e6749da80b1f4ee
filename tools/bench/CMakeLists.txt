# --task reads task files as `manycore submit` does; an archive gives just the parts that it calls.
add_library(mc_cli_parts STATIC)
target_link_libraries(mc_cli_parts PUBLIC mc_cli mc_formats manycore)

add_executable(manycore-bench
               daemon.c main.c options.c process.c report.c stats.c watchdog.c)
target_link_libraries(manycore-bench PRIVATE mc_cli_parts Threads::Threads m)
if(MANYCORE_CUDA)
    target_link_libraries(manycore-bench PRIVATE CUDA::cudart)
endif()

add_subdirectory(runtime)
add_subdirectory(color)
