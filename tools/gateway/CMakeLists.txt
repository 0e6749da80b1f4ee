pkg_check_modules(microhttpd IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.73 zlib)
option(MANYCORE_GATEWAY "Build manycore-gateway" ${microhttpd_FOUND})
if(NOT MANYCORE_GATEWAY)
    return()
endif()

# All but main(), for the tests and the fuzzer too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(mc_gateway STATIC ${sources})
target_link_libraries(mc_gateway PUBLIC mc_config manycore PkgConfig::microhttpd PkgConfig::jansson
                      PRIVATE mc_formats PkgConfig::xxhash m)

# openapi.json, as the initializer of an array.
file(READ openapi.json bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(GENERATE OUTPUT openapi.inc CONTENT "${bytes}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
target_include_directories(mc_gateway PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(manycore-gateway main.c)
target_link_libraries(manycore-gateway PRIVATE mc_gateway)
