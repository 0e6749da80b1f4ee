# What `cmake --install` puts where. Programs find each other relative to themselves, so a prefix
# can be moved; only the systemd units name it.
include(CMakePackageConfigHelpers)

set(plugin_dir ${CMAKE_INSTALL_LIBDIR}/manycore)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/manycore)
file(GLOB headers plugins/manycore/* shm/client/manycore/*.h shm/base/manycore/*.h)
set(plugin_helpers .cmake/manycore-cuda.cmake .cmake/manycore-plugin.cmake plugins/plugin.map)

# mc_install(FOLDER TARGET...): those of the targets that this build has. One search path serves the
# build tree and the prefix: to rewrite it, CMake would pad it with entries for the current folder.
function(mc_install folder)
    set(search ${CUDAToolkit_LIBRARY_DIR})
    if(folder STREQUAL bin)
        list(PREPEND search $ORIGIN/../${CMAKE_INSTALL_LIBDIR} $ORIGIN/../lib)
    endif()
    foreach(target ${ARGN})
        if(TARGET ${target})
            set_target_properties(${target} PROPERTIES INSTALL_RPATH "${search}"
                                  INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
            install(TARGETS ${target} DESTINATION ${folder})
        endif()
    endforeach()
endfunction()

if(IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR})
    message(FATAL_ERROR "CMAKE_INSTALL_LIBDIR is ${CMAKE_INSTALL_LIBDIR}; make it relative")
endif()
mc_install(bin manycore_cli manycored manycore-executor manycore-bench manycore-gateway)
mc_install(${CMAKE_INSTALL_LIBDIR} manycore)
mc_install(libexec/manycore executor_module)
mc_install(${plugin_dir} plugin_array plugin_color plugin_signal)

# probe can crash an executor on request, so only the benchmarks' own daemon gets it.
mc_install(${plugin_dir}/bench plugin_probe)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/staged)
foreach(plugin color signal)
    file(CREATE_LINK ../${plugin}.so ${PROJECT_BINARY_DIR}/staged/${plugin}.so SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/staged/${plugin}.so DESTINATION ${plugin_dir}/bench)
endforeach()

# mc_write_package(FOLDER PACKAGE_DIR): the CMake package, for a prefix that has it at PACKAGE_DIR.
function(mc_write_package folder destination)
    set(include_dir include)
    configure_package_config_file(.cmake/manycore-config.cmake.in ${folder}/manycore-config.cmake
                                  INSTALL_DESTINATION ${destination} PATH_VARS include_dir)
    write_basic_package_version_file(${folder}/manycore-config-version.cmake
                                     COMPATIBILITY AnyNewerVersion)
endfunction()

mc_write_package(${PROJECT_BINARY_DIR}/staged ${package_dir})
file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(.cmake/manycore.pc.in staged/manycore.pc @ONLY)
install(FILES ${headers} DESTINATION include/manycore)
install(FILES ${plugin_helpers} ${PROJECT_BINARY_DIR}/staged/manycore-config.cmake
              ${PROJECT_BINARY_DIR}/staged/manycore-config-version.cmake
        DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/staged/manycore.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY plugins/template DESTINATION share/manycore)
file(GLOB bench_driver CONFIGURE_DEPENDS tools/bench/driver/*.py)
install(FILES ${bench_driver} DESTINATION share/manycore/bench)

# The build tree is a prefix too, so that a plugin can be built without installing anything.
function(mc_copy_to_build folder)
    foreach(file ${ARGN})
        configure_file(${file} ${PROJECT_BINARY_DIR}/${folder}/ COPYONLY)
    endforeach()
endfunction()

file(GLOB template_files plugins/template/*)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/manycore
                    ${PROJECT_BINARY_DIR}/share/manycore/template
                    ${PROJECT_BINARY_DIR}/share/manycore/bench)
mc_write_package(${PROJECT_BINARY_DIR}/lib/cmake/manycore lib/cmake/manycore)
mc_copy_to_build(lib/cmake/manycore ${plugin_helpers})
mc_copy_to_build(include/manycore ${headers})
mc_copy_to_build(share/manycore/template ${template_files})
mc_copy_to_build(share/manycore/bench ${bench_driver})

install(DIRECTORY config/ DESTINATION share/manycore FILES_MATCHING REGEX "/config/tasks/"
        REGEX "/config/(debian|systemd)$" EXCLUDE)

# A Python wheel holds no manual and no service.
if(SKBUILD)
    return()
endif()

install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs PATTERN man EXCLUDE)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES docs/man/manycore.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES docs/man/manycored.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES tools/cli/completion.bash DESTINATION share/bash-completion/completions
        RENAME manycore)

install(FILES config/systemd/manycored@.socket DESTINATION lib/systemd/system)
install(FILES config/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME manycore.conf)
set(services manycored@.service)
set(settings_files manycored.conf)
if(TARGET manycore-gateway)
    install(FILES docs/man/manycore-gateway.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
    list(APPEND services manycore-gateway.service)
    list(APPEND settings_files gateway.conf)
endif()
configure_file(.cmake/install-service.cmake.in staged/install-service.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/staged/install-service.cmake)

include(Package)
