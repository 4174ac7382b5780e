# The engine depends on LibTorch and ablate_core alone, and for its tuned CPU kernels on Highway.
# It loads Python when a variant needs it, and so builds without.

option(ABLATE_CPU_KERNELS "Build the tuned CPU kernels, which need Highway" ON)

include(${PROJECT_SOURCE_DIR}/cmake/libtorch.cmake)

# Objects, because a linker would drop from an archive the variants that only register themselves.
ablate_sources(sources
  check commands distributed eval gpu model ops ops/portable ops/tuned python runtime storage train)
add_library(ablate_engine OBJECT ${sources})
ablate_join_sources(ablate_engine)
target_sources(ablate_engine PRIVATE ${ABLATE_MIXER_SOURCES})  # Alone, so that each has any names.
target_link_libraries(ablate_engine PUBLIC ablate_core ablate_torch ${CMAKE_DL_LIBS})
target_include_directories(ablate_engine SYSTEM PRIVATE distributed/gloo_declarations)
target_precompile_headers(ablate_engine PRIVATE
  <ATen/TensorOperators.h> <ATen/core/Tensor.h> <filesystem> <format> <map>)

if(ABLATE_CPU_KERNELS)
  find_package(hwy REQUIRED)
  ablate_library(ablate_cpu_loops HOT
    SOURCES ops/cpu/attention.cc ops/cpu/matrix_product.cc ops/cpu/primitives.cc
    PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
  set_target_properties(ablate_cpu_loops PROPERTIES UNITY_BUILD OFF)  # Each includes itself.
  # AVX-512, AVX2 and each architecture's baseline. The rest would only lengthen the build.
  target_compile_definitions(ablate_cpu_loops PRIVATE
    "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_ALL_NEON|HWY_EMU128|HWY_SCALAR)")
  target_sources(ablate_engine PRIVATE ops/cpu/cpu_kernels.cc)
  target_link_libraries(ablate_engine PUBLIC ablate_cpu_loops)
  set_source_files_properties(ops/make_kernels.cc PROPERTIES COMPILE_DEFINITIONS ABLATE_CPU_KERNELS)
endif()

ablate_program(ablate-engine SOURCES main.cc LIBRARIES ablate_engine)

# The CUDA kernels and what makes operations of them. tests/emulation compiles them for the CPU.
set(ABLATE_CUDA_KERNELS attention.cu primitives.cu token_scores.cu)
list(TRANSFORM ABLATE_CUDA_KERNELS PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ops/cuda/)
set(ABLATE_CUDA_KERNELS ${ABLATE_CUDA_KERNELS} PARENT_SCOPE)
if(ABLATE_CUDA)
  add_library(ablate_cuda_launches STATIC ${ABLATE_CUDA_KERNELS})
  target_link_libraries(ablate_cuda_launches PRIVATE ablate_options)
  target_compile_options(ablate_cuda_launches PRIVATE --expt-relaxed-constexpr --threads=0)
  target_sources(ablate-engine PRIVATE gpu/cuda/cuda_gpu.cc ops/cuda/cuda_kernels.cc)
  target_link_libraries(ablate-engine PRIVATE ablate_cuda_launches)
endif()

# The engine finds its Python library from its own place, in a build folder as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ablate)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/share/ablate/python SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python DESTINATION share/ablate PATTERN __pycache__ EXCLUDE)
