# The Debian package. tools/package.sh builds one that serves every supported GPU.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The manycore authors <root@localhost>" CACHE STRING
    "Who maintains the package")
set(CPACK_PACKAGE_DESCRIPTION
    "Programs hand it tasks through shared memory. It runs them in the mode that
suits them, makes room for urgent ones, survives faults, and swaps the compute
code while it runs. Without a GPU it runs the same tasks on the CPU.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
list(TRANSFORM settings_files PREPEND /etc/manycore/ OUTPUT_VARIABLE conffiles)
list(JOIN conffiles "\n" conffiles)
file(WRITE ${PROJECT_BINARY_DIR}/staged/conffiles "${conffiles}\n")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA config/debian/* ${PROJECT_BINARY_DIR}/staged/conffiles)

if(MANYCORE_CUDA)
    # Not Depends: many machines have these libraries from NVIDIA's installer, unknown to dpkg.
    set(release ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cuda-cudart-${release}, libcufft-${release}")
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS libcusparse-${release})
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CUDAToolkit_LIBRARY_DIR})
endif()

if(MANYCORE_REMOTE)
    # Loaded only for --host, so dpkg cannot see the need.
    string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS ${CPACK_DEBIAN_PACKAGE_RECOMMENDS}
           "libcurl3-gnutls | libcurl4")
endif()

if(MANYCORE_SNDFILE)
    # The same: it is loaded for audio other than WAV.
    string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS ${CPACK_DEBIAN_PACKAGE_RECOMMENDS} libsndfile1)
endif()

# For plugins in Python, and the benchmarks' driver.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS ${CPACK_DEBIAN_PACKAGE_RECOMMENDS} python3
       python3-numpy)

include(CPack)
