file(GLOB sources CONFIGURE_DEPENDS flow/*.c wire/*.c)
add_library(mc_shm STATIC ${sources})
target_link_libraries(mc_shm PUBLIC mc_base ${CMAKE_DL_LIBS})
add_subdirectory(derive)
