# Sets opmux_package_files to the files of python/opmux that a build stages or installs, relative to that folder. The
# command line is left out, since it needs the installed generator.
cmake_path(SET opmux_package_source NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../python/opmux")
file(GLOB_RECURSE opmux_package_files RELATIVE "${opmux_package_source}" "${opmux_package_source}/*.py"
     "${opmux_package_source}/*.pyi" "${opmux_package_source}/py.typed")
list(FILTER opmux_package_files EXCLUDE REGEX "^(_cli/|__main__)")

# Adding or removing a file changes its folder, and so runs CMake again. Unlike a glob with CONFIGURE_DEPENDS, this adds
# no step to every build of every consumer.
foreach(file IN LISTS opmux_package_files)
  get_filename_component(folder "${opmux_package_source}/${file}" DIRECTORY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}")
endforeach()
