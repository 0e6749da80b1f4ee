# What the colour benchmarks and the colour tests share.
add_library(mc_color_rig STATIC crew.c generate.c)
target_link_libraries(mc_color_rig PUBLIC mc_base)
