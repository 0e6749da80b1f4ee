file(GLOB sources CONFIGURE_DEPENDS *.c base/*.c peer/*.c files/*.c color/*.c submit/*.c bench/*.c
     plugin/*.c doctor/*.c run/*.c)
add_library(mc_cli OBJECT ${sources} ${PROJECT_SOURCE_DIR}/shm/client/assembly.c)
target_include_directories(mc_cli PRIVATE ${PROJECT_SOURCE_DIR}/shm/client)
target_link_libraries(mc_cli PUBLIC mc_config mc_shm PkgConfig::jansson)
add_subdirectory(top)

add_executable(manycore_cli)
set_target_properties(manycore_cli PROPERTIES OUTPUT_NAME manycore)
target_link_libraries(manycore_cli PRIVATE mc_cli mc_formats manycore)
