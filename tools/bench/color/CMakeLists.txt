# What the colour benchmarks and the colour tests share.
add_library(mc_color_rig STATIC crew.c generate.c serial.c)
target_link_libraries(mc_color_rig PUBLIC mc_base)

target_sources(manycore-bench PRIVATE field.c outside.c read.c rows.c served.c studies.c)
target_link_libraries(manycore-bench PRIVATE mc_color_rig mc_formats)
if(MANYCORE_CUDA)
    target_sources(manycore-bench PRIVATE rivals.cu)
endif()
