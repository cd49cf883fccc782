# Settles OPMUX_GPU, and enables the vendor's language for the whole build. docs/gpu.md describes the settings.
#
# For the including directory it sets opmux_gpu_language (empty, CUDA or HIP), opmux_gpu_version and opmux_gpu_runtime.
# It runs at file scope, since enable_language() works nowhere else.

# Stops unless there is a compiler. CMake's own message would not say what to install.
function(_opmux_require_gpu_compiler language variable_of_environment advice)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "NAME" "HINTS")
  set(compiler compiler-NOTFOUND) # a parent project's variable of this name would stop the search
  if(CMAKE_${language}_COMPILER)
    list(GET CMAKE_${language}_COMPILER 0 arg_NAME)
    find_program(compiler "${arg_NAME}" NO_CACHE)
  elseif(NOT "$ENV{${variable_of_environment}}" STREQUAL "")
    get_filename_component(arg_NAME "$ENV{${variable_of_environment}}" PROGRAM PROGRAM_ARGS unused)
    if(EXISTS "${arg_NAME}")
      return()
    endif()
    set(arg_NAME "$ENV{${variable_of_environment}}")
  else()
    find_program(compiler "${arg_NAME}" PATHS ${arg_HINTS} NO_DEFAULT_PATH NO_CACHE)
    if(compiler)
      set(CMAKE_${language}_COMPILER "${compiler}" CACHE FILEPATH "The ${language} compiler" FORCE)
    endif()
  endif()
  if(NOT compiler)
    message(FATAL_ERROR "OPMUX_GPU is ${OPMUX_GPU}, but the ${language} compiler `${arg_NAME}` was not found.\n"
                        "  ${advice}\n  Or name the compiler with -DCMAKE_${language}_COMPILER=<path>.")
  endif()
endfunction()

function(_opmux_require_nvcc)
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST path)
  set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_PATH} $ENV{CUDA_HOME})
  list(TRANSFORM roots APPEND /bin)
  _opmux_require_gpu_compiler(CUDA CUDACXX "Install the CUDA Toolkit, and put nvcc on PATH." NAME nvcc
                              HINTS ${roots} ${path} /usr/local/cuda/bin)
endfunction()

# A clang++ that is merely on PATH seldom knows HIP.
function(_opmux_require_hip_clang)
  execute_process(COMMAND hipconfig --hipclangpath OUTPUT_VARIABLE reported OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(roots $ENV{ROCM_PATH} /opt/rocm)
  list(TRANSFORM roots APPEND /llvm/bin)
  _opmux_require_gpu_compiler(HIP HIPCXX "Install ROCm with HIP's development files, and set ROCM_PATH if it is not in /opt/rocm."
                              NAME clang++ HINTS ${reported} ${roots})
endfunction()

# enable_language() leaves its rules in ordinary variables, which only this directory would see. The parent project's
# targets need them too, and it should not have to name a language for each vendor. So they go to the cache.
function(_opmux_share_language language variables_before)
  get_directory_property(variables VARIABLES)
  list(FILTER variables INCLUDE REGEX "^_?CMAKE_.*${language}")
  list(REMOVE_ITEM variables ${variables_before})
  set(shared "")
  foreach(variable IN LISTS variables)
    # Text of several lines is left over from testing the compiler.
    if(NOT DEFINED CACHE{${variable}} AND NOT "${${variable}}" MATCHES "\n")
      set(${variable} "${${variable}}" CACHE INTERNAL "")
      list(APPEND shared ${variable})
    endif()
  endforeach()
  set(_OPMUX_SHARED_VARIABLES "${shared}" CACHE INTERNAL "")
endfunction()

# Those of the last run would make CMake take the language for enabled.
function(_opmux_unshare_language)
  foreach(variable IN LISTS _OPMUX_SHARED_VARIABLES ITEMS _OPMUX_SHARED_VARIABLES)
    unset(${variable} CACHE)
  endforeach()
endfunction()

# HIP's rules also link a target that enable_language() imports.
function(_opmux_share_imported_targets targets_before)
  get_directory_property(targets IMPORTED_TARGETS)
  list(REMOVE_ITEM targets "" ${targets_before})
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES IMPORTED_GLOBAL ON)
  endforeach()
endfunction()

string(TOUPPER "${opmux_wanted_gpu}" opmux_gpu_default)
if(NOT opmux_gpu_default MATCHES "^(CUDA|ROCM)$")
  set(opmux_gpu_default "$ENV{OPMUX_GPU}")
endif()
if(opmux_gpu_default STREQUAL "")
  set(opmux_gpu_default NONE)
endif()
set(OPMUX_GPU "${opmux_gpu_default}" CACHE STRING "The GPU vendor: NONE, CUDA or ROCM")
string(TOLOWER "${OPMUX_GPU}" opmux_gpu)
_opmux_unshare_language()

if(opmux_gpu STREQUAL "none")
  set(opmux_gpu_language "")
elseif(opmux_gpu STREQUAL "cuda")
  set(opmux_gpu_language CUDA)
  _opmux_require_nvcc()
elseif(opmux_gpu STREQUAL "rocm")
  set(opmux_gpu_language HIP)
  _opmux_require_hip_clang()
  # Where nvcc is installed too, HIP would choose NVIDIA.
  set(CMAKE_HIP_PLATFORM amd CACHE STRING "HIP platform")
  set(HIP_PLATFORM amd)
else()
  message(FATAL_ERROR "OPMUX_GPU must be NONE, CUDA or ROCM, not `${OPMUX_GPU}`.")
endif()

if(opmux_gpu_language AND NOT CMAKE_${opmux_gpu_language}_COMPILER_LOADED)
  get_directory_property(opmux_variables_before VARIABLES)
  get_directory_property(opmux_targets_before IMPORTED_TARGETS)
  enable_language(${opmux_gpu_language})
  if(NOT PROJECT_IS_TOP_LEVEL)
    _opmux_share_language(${opmux_gpu_language} "${opmux_variables_before}")
    _opmux_share_imported_targets("${opmux_targets_before}")
  endif()
endif()

if(opmux_gpu STREQUAL "cuda")
  find_package(CUDAToolkit REQUIRED)
  set(opmux_gpu_version "${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}")
  set(opmux_gpu_runtime CUDA::cudart)
  if(CMAKE_CUDA_RUNTIME_LIBRARY MATCHES "^(Static|STATIC|static)$")
    set(opmux_gpu_runtime CUDA::cudart_static)
  endif()
elseif(opmux_gpu STREQUAL "rocm")
  list(APPEND CMAKE_PREFIX_PATH "${CMAKE_HIP_COMPILER_ROCM_ROOT}")
  find_package(hip CONFIG)
  if(NOT hip_FOUND)
    message(FATAL_ERROR "OPMUX_GPU is ROCM, but HIP's CMake package was not found. Install HIP's development files, or set -Dhip_DIR.")
  endif()
  set(opmux_gpu_version "${hip_VERSION_MAJOR}.${hip_VERSION_MINOR}")
  set(opmux_gpu_runtime hip::host)
endif()

set_property(GLOBAL PROPERTY OPMUX_GPU "${opmux_gpu}")
set_property(GLOBAL PROPERTY OPMUX_GPU_LANGUAGE "${opmux_gpu_language}")
set_property(GLOBAL PROPERTY OPMUX_GPU_VERSION "${opmux_gpu_version}")
