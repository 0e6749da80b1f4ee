target_sources(manycore-bench PRIVATE
               crew.c field.c generate.c outside.c read.c rows.c serial.c served.c studies.c)
target_link_libraries(manycore-bench PRIVATE mc_formats)
if(MANYCORE_CUDA)
    target_sources(manycore-bench PRIVATE rivals.cu)
endif()
