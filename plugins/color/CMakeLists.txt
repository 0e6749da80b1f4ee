file(GLOB fast_sources CONFIGURE_DEPENDS fast*.c fast/*.c)
file(GLOB fast_kernels CONFIGURE_DEPENDS fast*.cu fast/*.cu)

mc_add_plugin(color
              SOURCES job.c ${fast_sources}
              CUDA cuda_engine.cu ${fast_kernels})
if(fast_sources)
    target_compile_definitions(plugin_color PRIVATE COLOR_HAVE_FAST)
endif()
