# Chooses the GPU vendor, enables its language for the whole build, and applies the choice to targets. docs/gpu.md
# describes the settings.
#
# For the including directory it sets opmux_gpu_language (empty, CUDA or HIP), opmux_gpu_version and opmux_gpu_runtime.
# It runs at file scope, since enable_language() works nowhere else.

# --- Finding the compiler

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
    # A value of several lines is only output from testing the compiler, and the cache cannot hold it.
    if(NOT DEFINED CACHE{${variable}} AND NOT "${${variable}}" MATCHES "\n")
      set(${variable} "${${variable}}" CACHE INTERNAL "")
      list(APPEND shared ${variable})
    endif()
  endforeach()
  set(_OPMUX_SHARED_VARIABLES "${shared}" CACHE INTERNAL "")
endfunction()

# Removes the variables that the last configure step shared, or CMake would think that the language is enabled already.
function(_opmux_unshare_language)
  foreach(variable IN LISTS _OPMUX_SHARED_VARIABLES ITEMS _OPMUX_SHARED_VARIABLES)
    unset(${variable} CACHE)
  endforeach()
endfunction()

# enable_language(HIP) also imports a target, which the parent project's HIP targets must be able to link.
function(_opmux_share_imported_targets targets_before)
  get_directory_property(targets IMPORTED_TARGETS)
  list(REMOVE_ITEM targets "" ${targets_before})
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES IMPORTED_GLOBAL ON)
  endforeach()
endfunction()

# --- Choosing the vendor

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

# --- Applying the choice to targets and packages

function(_opmux_configure_own_gpu_target target)
  _opmux_configure_own_target(${target})
  # What nvcc hands to the host compiler is not pedantically correct.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Wno-pedantic>")
  set_target_properties(${target} PROPERTIES CUDA_VISIBILITY_PRESET hidden HIP_VISIBILITY_PRESET hidden)
endfunction()

# With one shared runtime, all libraries in a process agree on the state that it keeps. Other targets keep CMake's default.
function(_opmux_choose_cuda_runtime target)
  if(NOT DEFINED CMAKE_CUDA_RUNTIME_LIBRARY)
    set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
  endif()
endfunction()

function(_opmux_add_gpu_sources target namespace)
  get_property(language GLOBAL PROPERTY OPMUX_GPU_LANGUAGE)
  get_property(version GLOBAL PROPERTY OPMUX_GPU_VERSION)
  if(NOT language)
    return()
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  if(ARGN)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE ${language})
  endif()
  _opmux_link_publicly(${target} opmux::gpu)
  _opmux_choose_cuda_runtime(${target})
  target_compile_definitions(${target} PUBLIC "OPMUX_DETAIL_${language}_VERSION_OF_${namespace}=\"${version}\"")
endfunction()

# Records the toolkit's version in the staged Python package, and links the GPU layer into opmux._core.
function(_opmux_add_gpu_to_package)
  get_property(language GLOBAL PROPERTY OPMUX_GPU_LANGUAGE)
  get_property(version GLOBAL PROPERTY OPMUX_GPU_VERSION)
  get_property(package GLOBAL PROPERTY OPMUX_STAGED_PACKAGE)
  set(CUDA None)
  set(HIP None)
  if(language)
    set(${language} "\"${version}\"")
    target_link_libraries(opmux_core PRIVATE "$<LINK_ONLY:opmux::gpu>")
  endif()
  file(GENERATE OUTPUT "${package}/_build.py" CONTENT "CUDA_VERSION = ${CUDA}\nHIP_VERSION = ${HIP}\n")
endfunction()

# Fails find_package(opmux) if its component is another vendor than this build's. NONE suits any build.
function(_opmux_check_components)
  get_property(gpu GLOBAL PROPERTY OPMUX_GPU)
  string(TOUPPER "${gpu}" gpu)
  string(TOUPPER "${ARGN}" wanted)
  list(REMOVE_ITEM wanted NONE ${gpu})
  if(wanted MATCHES "^(CUDA|ROCM)$")
    set(opmux_NOT_FOUND_MESSAGE "${wanted} is asked for, but this build's OPMUX_GPU is ${gpu}; configure with -DOPMUX_GPU=${wanted}." PARENT_SCOPE)
    set(opmux_FOUND FALSE PARENT_SCOPE)
  elseif(wanted)
    set(opmux_NOT_FOUND_MESSAGE "The component must be one of NONE, CUDA and ROCM, not `${ARGN}`." PARENT_SCOPE)
    set(opmux_FOUND FALSE PARENT_SCOPE)
  endif()
endfunction()
