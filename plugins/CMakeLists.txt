add_library(mc_plugin_api INTERFACE)
target_include_directories(mc_plugin_api INTERFACE . ${PROJECT_SOURCE_DIR}/shm/base)

add_subdirectory(array)
add_subdirectory(color)
add_subdirectory(probe)
add_subdirectory(signal)
