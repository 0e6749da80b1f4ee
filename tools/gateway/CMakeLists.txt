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
                      PRIVATE mc_formats mc_shm PkgConfig::xxhash m)

# Sets `literal` to a file's bytes, as a string in C.
function(read_literal path)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
    set(literal "\"${bytes}\"" PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

read_literal(openapi.json)
file(GENERATE OUTPUT openapi.inc CONTENT "${literal}\n")

foreach(kind html=text/html css=text/css js=text/javascript svg=image/svg+xml)
    string(REGEX MATCH "(.*)=(.*)" kind ${kind})
    set(type ${CMAKE_MATCH_2})
    file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*.${CMAKE_MATCH_1})
    foreach(name ${names})
        read_literal(page/${name})
        string(APPEND rows "{\"${name}\", \"${type}; charset=utf-8\", ${literal}},\n")
    endforeach()
endforeach()
file(GENERATE OUTPUT page.inc CONTENT "${rows}")
target_include_directories(mc_gateway PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(manycore-gateway main.c)
target_link_libraries(manycore-gateway PRIVATE mc_gateway)
