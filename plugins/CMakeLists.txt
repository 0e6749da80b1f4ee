add_library(mc_plugin_api INTERFACE)
target_include_directories(mc_plugin_api INTERFACE . ${PROJECT_SOURCE_DIR}/shm/base)

foreach(plugin color probe signal)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${plugin}/CMakeLists.txt)
        add_subdirectory(${plugin})
    endif()
endforeach()
