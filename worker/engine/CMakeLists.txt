# The engine depends on LibTorch and common/core alone, and for its tuned CPU kernels on Highway.
# It loads Python when a variant needs it, and so builds without.

include(${PROJECT_SOURCE_DIR}/cmake/libtorch.cmake)

ablate_precompile(torch LIBRARIES ablate_torch HEADERS <ATen/TensorOperators.h> <ATen/core/Tensor.h>)
ablate_folder(worker/engine/runtime HEADERS torch USES common/core
  PUBLIC ablate_torch ${CMAKE_DL_LIBS})

# engine_folder(FOLDER [option...] USES folder...): as ablate_folder, with paths from here.
function(engine_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  list(TRANSFORM arg_USES PREPEND worker/engine/)
  ablate_folder(worker/engine/${folder} ${arg_UNPARSED_ARGUMENTS} USES ${arg_USES})
endfunction()

engine_folder(ops USES runtime)
engine_folder(ops/portable USES ops)
engine_folder(ops/tuned USES ops/portable)
engine_folder(ops/choice USES ops/tuned)
engine_folder(model USES ops/portable)
engine_folder(mixers APART REGISTERS USES model)  # Apart, so that each has any names.
engine_folder(distributed USES model)
target_include_directories(ablate_worker_engine_distributed SYSTEM PRIVATE
  distributed/gloo_declarations)
engine_folder(eval USES model)
engine_folder(storage USES model)
engine_folder(gpu USES model ops/choice)
engine_folder(python REGISTERS USES model ops/choice)
engine_folder(check USES python)
engine_folder(train USES check distributed eval gpu storage)
engine_folder(commands USES mixers train)
ablate_folder(worker/engine PROGRAM ablate-engine USES worker/engine/commands)

if(ABLATE_CPU_KERNELS)
  find_package(hwy REQUIRED)
  # Apart, because each file of loops includes itself.
  ablate_folder(worker/engine/ops/cpu APART USES worker/engine/ops/tuned PRIVATE hwy::hwy)
  # As if it were HOT, except for the one file that has no loops and needs LibTorch's headers.
  ablate_files(loops worker/engine/ops/cpu *.cc)
  list(REMOVE_ITEM loops ${CMAKE_CURRENT_SOURCE_DIR}/ops/cpu/cpu_kernels.cc)
  set_source_files_properties(${loops} PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
  # AVX-512, AVX2 and each architecture's baseline. The rest would only lengthen the build.
  target_compile_definitions(ablate_worker_engine_ops_cpu PRIVATE
    "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_ALL_NEON|HWY_EMU128|HWY_SCALAR)")
  target_link_libraries(ablate_worker_engine_ops_choice PUBLIC ablate_worker_engine_ops_cpu)
  target_compile_definitions(ablate_worker_engine_ops_choice PRIVATE ABLATE_CPU_KERNELS)
endif()

# Without CUDA, tests/emulation compiles ops/cuda for the CPU.
if(ABLATE_CUDA)
  engine_folder(ops/cuda USES ops/tuned)
  ablate_files(kernels worker/engine/ops/cuda *.cu)
  target_sources(ablate_worker_engine_ops_cuda PRIVATE ${kernels})
  set_source_files_properties(${kernels} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "--expt-relaxed-constexpr;--threads=0")
  engine_folder(gpu/cuda REGISTERS USES ops/cuda)
  target_link_libraries(ablate-engine PRIVATE ablate_worker_engine_gpu_cuda)
endif()

# The engine finds its Python library from its own place, in a build folder as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ablate)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/share/ablate/python SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python DESTINATION share/ablate
  PATTERN __pycache__ EXCLUDE PATTERN .build EXCLUDE PATTERN *.egg-info EXCLUDE)
