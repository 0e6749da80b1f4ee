file(GLOB sources CONFIGURE_DEPENDS *.c input/*.c graph/*.c colors/*.c samples/*.c)
add_library(mc_formats STATIC ${sources})
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
target_link_libraries(mc_formats PUBLIC mc_base PRIVATE PkgConfig::xxhash)

find_package(ZLIB QUIET)
find_package(BZip2 QUIET)
pkg_check_modules(lzma QUIET IMPORTED_TARGET GLOBAL liblzma)
pkg_check_modules(zstd QUIET IMPORTED_TARGET GLOBAL libzstd)

# The option MANYCORE_NAME, on when the library is found, and the definition MC_HAVE_NAME.
function(mc_add_decompressor name found library package)
    option(MANYCORE_${name} "Read graphs compressed with ${name}" ${${found}})
    if(MANYCORE_${name} AND NOT ${found})
        message(FATAL_ERROR "MANYCORE_${name} is on, but ${package} is not installed")
    elseif(MANYCORE_${name})
        target_compile_definitions(mc_formats PUBLIC MC_HAVE_${name})
        target_link_libraries(mc_formats PRIVATE ${library})
    endif()
endfunction()

mc_add_decompressor(GZIP ZLIB_FOUND "${ZLIB_LIBRARIES}" zlib1g-dev)
mc_add_decompressor(BZIP2 BZIP2_FOUND "${BZIP2_LIBRARIES}" libbz2-dev)
mc_add_decompressor(XZ lzma_FOUND PkgConfig::lzma liblzma-dev)
mc_add_decompressor(ZSTD zstd_FOUND PkgConfig::zstd libzstd-dev)

# libsndfile is loaded only when it is needed, so only its header counts here. The fuzzers are for
# this project's own parsers.
pkg_check_modules(sndfile QUIET sndfile>=1.0.28)
option(MANYCORE_SNDFILE "Read and write FLAC, Ogg and other audio" ${sndfile_FOUND})
if(MANYCORE_SNDFILE AND NOT sndfile_FOUND)
    message(FATAL_ERROR "MANYCORE_SNDFILE is on, but libsndfile1-dev is not installed")
elseif(MANYCORE_SNDFILE AND NOT MANYCORE_FUZZ)
    target_compile_definitions(mc_formats PRIVATE MC_HAVE_SNDFILE)
    target_include_directories(mc_formats PRIVATE ${sndfile_INCLUDE_DIRS})
endif()
