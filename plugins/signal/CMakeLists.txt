pkg_check_modules(kissfft REQUIRED IMPORTED_TARGET kissfft-float)

mc_add_plugin(signal
              SOURCES plugin.c base/axes.c base/each.c base/frames.c base/tape.c
                      spectra/average.c spectra/fft.c spectra/fft_host.c spectra/matrix.c
                      spectra/power.c spectra/transform.c spectra/transpose.c spectra/window.c
                      filters/channelize.c filters/convolve.c filters/filter.c filters/fir.c
                      filters/iir.c filters/resample.c filters/sections.c filters/taps.c
                      radio/demod.c radio/shift.c detection/cfar.c detection/detect.c
              CUDA entries.cu spectra/fft_plans.cu)
target_link_libraries(plugin_signal PRIVATE PkgConfig::kissfft)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # At -O2 alone, a loop gets no vectors if its length is unknown, or if it makes a choice.
    set(vectors -ftree-vectorize -fno-trapping-math -funswitch-loops --param=max-unswitch-insns=200)
    target_compile_options(plugin_signal PRIVATE "$<$<COMPILE_LANGUAGE:C>:${vectors}>")
endif()
if(MANYCORE_CUDA)
    target_link_libraries(plugin_signal PRIVATE CUDA::cufft)
endif()
