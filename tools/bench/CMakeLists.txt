add_executable(manycore-bench daemon.c main.c options.c process.c report.c stats.c watchdog.c)
target_link_libraries(manycore-bench PRIVATE mc_config PkgConfig::jansson Threads::Threads m)
if(TARGET manycore)
    target_link_libraries(manycore-bench PRIVATE manycore)
else()
    target_include_directories(manycore-bench PRIVATE ${PROJECT_SOURCE_DIR}/shm/client)
    target_link_options(manycore-bench PRIVATE -no-pie
                        LINKER:--unresolved-symbols=ignore-in-object-files)
endif()
if(MANYCORE_CUDA)
    target_link_libraries(manycore-bench PRIVATE CUDA::cudart)
endif()

add_subdirectory(runtime)

# The colour rows add their sources to manycore-bench, and define bench_color_rows.
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/color/CMakeLists.txt)
    add_subdirectory(color)
endif()
