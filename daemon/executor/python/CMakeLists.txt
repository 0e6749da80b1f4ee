# The executor as a module of any Python from 3.11 on. It links no libpython.
set(folder libexec/manycore)
configure_file(executor.map.in executor.map @ONLY)
configure_file(executor.py ${PROJECT_BINARY_DIR}/${folder}/executor.py COPYONLY)

add_library(mc_python OBJECT body.c module.c shapes.c tables.c watch.c)
if(MANYCORE_CUDA)
    target_sources(mc_python PRIVATE cuda_replay.c cuda_rows.cu)
    # It must not bring in a C++ library, which could be older than the interpreter's packages need.
    set_source_files_properties(cuda_rows.cu PROPERTIES COMPILE_OPTIONS
                                -Xcompiler=-fno-threadsafe-statics,-fno-exceptions)
    target_link_options(mc_python INTERFACE LINKER:--as-needed)
endif()
target_compile_definitions(mc_python PRIVATE Py_LIMITED_API=0x030b0000 PY_SSIZE_T_CLEAN)
target_link_libraries(mc_python PUBLIC mc_executor PRIVATE Python::Module)
target_link_options(mc_python INTERFACE
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/executor.map)

add_library(executor_module MODULE)
target_link_libraries(executor_module PRIVATE mc_python)
set_target_properties(executor_module PROPERTIES OUTPUT_NAME executor PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
add_dependencies(executor_module manycore_python)
install(FILES executor.py DESTINATION ${folder})
