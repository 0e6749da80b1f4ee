file(GLOB sources CONFIGURE_DEPENDS flow/*.c wire/*.c)
add_library(mc_shm STATIC ${sources})
target_link_libraries(mc_shm PUBLIC mc_base)
add_subdirectory(derive)
