# Installs opmux itself, into a prefix or into the wheel. Nothing that it installs holds an absolute path.
include(CMakePackageConfigHelpers)

if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  # scikit-build-core adds the Python sources.
  set(package_dir opmux)
  set(library_dir opmux/lib)
  set(include_dir opmux/include)
  set(config_dir opmux/cmake)
  set(data_dir opmux/share)
  set(runtime_from_package lib)
else()
  include(GNUInstallDirs)
  # The Python package is private, for generated modules that find none installed.
  set(package_dir "${CMAKE_INSTALL_LIBDIR}/opmux")
  set(library_dir "${CMAKE_INSTALL_LIBDIR}")
  set(include_dir "${CMAKE_INSTALL_INCLUDEDIR}")
  set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/opmux")
  set(data_dir "${CMAKE_INSTALL_DATADIR}/opmux")
  set(runtime_from_package ..)
  if(OPMUX_BUILD_PYTHON)
    include(csrc/python/package_files.cmake)
    foreach(file IN LISTS opmux_package_files)
      cmake_path(GET file PARENT_PATH folder)
      install(FILES "python/opmux/${file}" DESTINATION "${package_dir}/${folder}")
    endforeach()
  endif()
endif()

install(TARGETS opmux EXPORT opmuxTargets DESTINATION "${library_dir}" INCLUDES DESTINATION "${include_dir}")
install(DIRECTORY csrc/include/opmux DESTINATION "${include_dir}")
install(EXPORT opmuxTargets NAMESPACE opmux:: DESTINATION "${config_dir}")

configure_package_config_file(cmake/package/opmuxConfig.cmake.in package/opmuxConfig.cmake
                              INSTALL_DESTINATION "${config_dir}" PATH_VARS data_dir include_dir
                              NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/opmuxConfigVersion.cmake VERSION ${opmux_VERSION}
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/package/opmuxConfig.cmake" "${PROJECT_BINARY_DIR}/package/opmuxConfigVersion.cmake"
        DESTINATION "${config_dir}")

# What a consumer's build runs or compiles, laid out as in the source tree.
install(FILES cmake/package/CMakeLists.txt DESTINATION "${data_dir}")
install(DIRECTORY cmake DESTINATION "${data_dir}" REGEX "/cmake/package$" EXCLUDE)
install(FILES tools/run_generator.py DESTINATION "${data_dir}/tools")
install(DIRECTORY tools/opmux_gen DESTINATION "${data_dir}/tools" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY csrc DESTINATION "${data_dir}" REGEX "/csrc/(include|python)$" EXCLUDE)
install(DIRECTORY csrc/python/entry DESTINATION "${data_dir}/csrc/python")

if(OPMUX_BUILD_PYTHON)
  foreach(module opmux_core stdops_python)
    set_property(TARGET ${module} PROPERTY INSTALL_RPATH "")
    _opmux_add_loader_paths(${module} "${runtime_from_package}")
    _opmux_choose_cuda_runtime(${module})
  endforeach()
  if(TARGET opmux::gpu)
    # The vendor's runtime is not bundled. It is looked for where the toolkit had it, after LD_LIBRARY_PATH.
    set_target_properties(opmux_core stdops_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  get_property(staged GLOBAL PROPERTY OPMUX_STAGED_PACKAGE)
  install(TARGETS opmux_core stdops_python DESTINATION "${package_dir}")
  install(FILES "${staged}/_build.py" "$<TARGET_FILE_DIR:stdops_python>/stdops.pyi" DESTINATION "${package_dir}")
endif()
