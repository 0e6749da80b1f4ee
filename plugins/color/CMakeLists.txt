file(GLOB fast_sources CONFIGURE_DEPENDS fast*.c fast/*.c)
file(GLOB fast_kernels CONFIGURE_DEPENDS fast*.cu fast/*.cu)

mc_add_plugin(color
              SOURCES balance.c cpu_engine.c engine.c entry.c fewest.c first_fit.c input.c job.c
                      saturation.c serial_stage.c task.c two_stage.c ${fast_sources}
              CUDA cuda_engine.cu cuda_library.cu cuda_steps.cu ${fast_kernels})
if(fast_sources)
    target_compile_definitions(plugin_color PRIVATE COLOR_HAVE_FAST)
endif()
