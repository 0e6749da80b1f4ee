file(GLOB sources CONFIGURE_DEPENDS *.c connection/*.c relay/*.c relay/remote/*.c)
pkg_check_modules(curl libcurl>=7.66)
option(MANYCORE_REMOTE "Let clients reach a gateway, with the option host" ${curl_FOUND})
if(NOT MANYCORE_REMOTE)
    list(FILTER sources EXCLUDE REGEX "/relay/remote/[^/]*$")
endif()
add_library(manycore SHARED ${sources})
target_include_directories(manycore PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/shm/base>)
target_link_libraries(manycore PRIVATE mc_shm mc_config mc_derive)
target_compile_options(manycore PRIVATE -fno-semantic-interposition)
target_link_options(manycore PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libmanycore.map)
set_target_properties(manycore PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libmanycore.map)
if(MANYCORE_REMOTE)
    # libcurl is loaded only when it is needed, so only its header counts here.
    target_include_directories(manycore PRIVATE ${curl_INCLUDE_DIRS})
    target_compile_definitions(manycore PRIVATE MC_HAS_CURL)
endif()
