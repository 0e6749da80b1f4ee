# The Python package. python/ of the build tree can go on PYTHONPATH; pip installs it from here.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_SOABI MATCHES "^cpython-[0-9]+t")
    set(Python_FOUND FALSE) # free-threaded: it has no limited API
endif()
option(MANYCORE_PYTHON "Build the Python package" ${Python_FOUND})
if(NOT MANYCORE_PYTHON)
    return()
elseif(NOT Python_FOUND)
    message(FATAL_ERROR "The Python package needs Python 3.11 or later, with its headers, and not a "
                        "free-threaded build")
endif()

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
    message(FATAL_ERROR "The Python package needs dlpack/dlpack.h, which is in Debian's "
                        "libdlpack-dev; or set MANYCORE_PYTHON=OFF")
endif()

set(package ${PROJECT_BINARY_DIR}/python/manycore)

add_library(manycore_python MODULE
            native/array.c native/buffer.c native/channel.c native/connection.c native/derivative.c
            native/device.c native/flow.c native/graph.c native/legend.c native/module.c
            native/pipeline.c native/queue.c native/samples.c native/send.c native/ticket.c)
target_compile_definitions(manycore_python PRIVATE Py_LIMITED_API=0x030b0000)
target_include_directories(manycore_python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(manycore_python PRIVATE Python::Module manycore mc_derive mc_formats)
target_link_options(manycore_python PRIVATE LINKER:--exclude-libs=ALL)
set_target_properties(manycore_python PROPERTIES
                      OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

file(GLOB modules CONFIGURE_DEPENDS manycore/*.py manycore/*.pyi manycore/py.typed)
add_custom_command(OUTPUT copied DEPENDS ${modules} COMMENT "Copying the Python package"
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
                   COMMAND ${CMAKE_COMMAND} -E copy ${modules} ${package}
                   COMMAND ${CMAKE_COMMAND} -E touch copied)
add_custom_target(manycore_python_modules DEPENDS copied)
add_dependencies(manycore_python manycore_python_modules)

# NetworkX finds its backends among the entry points, which pyproject.toml declares for a wheel.
set(metadata ${package}-${PROJECT_VERSION}.dist-info)
file(CONFIGURE OUTPUT ${metadata}/METADATA
     CONTENT "Metadata-Version: 2.1\nName: manycore\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${metadata}/entry_points.txt
     CONTENT "[networkx.backends]\nmanycore = manycore._networkx\n")

# In a wheel the package's folder is the whole prefix.
if(SKBUILD)
    install(TARGETS manycore_python DESTINATION .)
else() # for plugins, whichever interpreter runs them
    set_target_properties(manycore_python PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH
                          "$ORIGIN/../../../${CMAKE_INSTALL_LIBDIR};$ORIGIN/../../lib")
    install(TARGETS manycore_python DESTINATION libexec/manycore/manycore)
    install(FILES ${modules} DESTINATION libexec/manycore/manycore)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/daemon/executor/python
                 ${PROJECT_BINARY_DIR}/daemon/executor/python)
