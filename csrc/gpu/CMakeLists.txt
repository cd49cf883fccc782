# The GPU layer. It is linked into each library that is built for a GPU, and not into libopmux, so that such a library
# also runs on an opmux that was built without one.
add_library(opmux_gpu STATIC layer.cpp memory.cpp strided.cu)
add_library(opmux::gpu ALIAS opmux_gpu)
add_library(opmux_gpu_anchor OBJECT anchor.cpp)
set_source_files_properties(strided.cu PROPERTIES LANGUAGE ${opmux_gpu_language})
set_target_properties(opmux_gpu opmux_gpu_anchor PROPERTIES POSITION_INDEPENDENT_CODE ON)
_opmux_configure_own_gpu_target(opmux_gpu)

string(TOUPPER "${OPMUX_GPU}" vendor)
target_compile_definitions(opmux_gpu PUBLIC OPMUX_GPU_${vendor}
                                            "OPMUX_${opmux_gpu_language}_VERSION=\"${opmux_gpu_version}\"")
target_compile_features(opmux_gpu PUBLIC $<LOWER_CASE:${opmux_gpu_language}>_std_17)
# With these, nvcc accepts the lambdas and the constexpr calls that HIP's compiler does.
target_compile_options(opmux_gpu PUBLIC "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda;--expt-relaxed-constexpr>")
target_link_libraries(opmux_gpu PUBLIC opmux::opmux ${opmux_gpu_runtime} INTERFACE "$<TARGET_OBJECTS:opmux_gpu_anchor>")
target_link_options(opmux_gpu INTERFACE -pthread)
target_link_libraries(opmux_gpu_anchor PRIVATE opmux::opmux)
add_dependencies(opmux_gpu opmux_gpu_anchor)
