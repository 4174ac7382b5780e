# The CUDA kernels, compiled for the CPU, and an engine that takes them for a GPU. It needs no
# GoogleTest, so that `scripts/check-cuda --rehearse` can build it.

ablate_files(kernels worker/engine/ops/cuda *.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(ablate_emulated_launches STATIC ${kernels} instructions.cc threads.cc)
target_include_directories(ablate_emulated_launches BEFORE PRIVATE include)
target_link_libraries(ablate_emulated_launches PRIVATE ablate_options)
target_compile_options(ablate_emulated_launches PRIVATE -O2 -fno-strict-aliasing -Wno-unknown-pragmas)
set_source_files_properties(${kernels} PROPERTIES
  COMPILE_OPTIONS "-fsanitize=alignment,bounds;-fsanitize-undefined-trap-on-error")

add_library(ablate_emulation OBJECT emulated_gpu.cc graph.cc memory.cc
  ${PROJECT_SOURCE_DIR}/worker/engine/ops/cuda/cuda_kernels.cc)
target_link_libraries(ablate_emulation PUBLIC ablate_emulated_launches ablate_worker_engine_ops_tuned)
ablate_join_sources(ablate_emulation)

# build/emulated is laid out as an installation, since `ablate` starts the engine beside it.
set(prefix ${PROJECT_BINARY_DIR}/emulated)
add_executable(emulated-engine ${PROJECT_SOURCE_DIR}/worker/engine/main.cc)
target_link_libraries(emulated-engine PRIVATE ablate_worker_engine_commands ablate_emulation)
set_target_properties(emulated-engine PROPERTIES
  OUTPUT_NAME ablate-engine RUNTIME_OUTPUT_DIRECTORY ${prefix}/bin)
file(MAKE_DIRECTORY ${prefix})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/share ${prefix}/share SYMBOLIC)

add_custom_target(emulated DEPENDS emulated-engine)
add_dependencies(tests emulated)
if(ABLATE_SERVICE)
  add_custom_command(OUTPUT ${prefix}/bin/ablate DEPENDS ablate
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:ablate> ${prefix}/bin/ablate)
  add_custom_target(emulated-service DEPENDS ${prefix}/bin/ablate)
  add_dependencies(emulated emulated-service)
endif()
