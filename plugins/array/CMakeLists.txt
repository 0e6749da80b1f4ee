mc_add_plugin(array SOURCES array.c)
if(MANYCORE_CUDA)
    target_link_libraries(plugin_array PRIVATE CUDA::cudart)
endif()
