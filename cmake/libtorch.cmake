# Defines ablate_torch from conda-forge's LibTorch, an unpacked one or a PyTorch wheel's: put its
# folder on CMAKE_PREFIX_PATH. LibTorch's own CMake package is not used, because it rewrites global
# compiler flags and looks for every library that LibTorch was built with.

find_path(ABLATE_TORCH_INCLUDE_DIR ATen/core/Tensor.h REQUIRED)
add_library(ablate_torch INTERFACE)
target_include_directories(ablate_torch SYSTEM INTERFACE
  ${ABLATE_TORCH_INCLUDE_DIR} ${ABLATE_TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_compile_definitions(ablate_torch INTERFACE
  AT_PER_OPERATOR_HEADERS USE_DISTRIBUTED USE_C10D_GLOO)

# at::parallel_for is a template that only runs in parallel where OpenMP is on.
find_package(OpenMP REQUIRED COMPONENTS CXX)
target_link_libraries(ablate_torch INTERFACE OpenMP::OpenMP_CXX)

set(torch_libraries torch_cpu c10)
if(ABLATE_CUDA)
  list(APPEND torch_libraries torch_cuda c10_cuda)
  find_path(ABLATE_NCCL_INCLUDE_DIR nccl.h REQUIRED
    HINTS ${ABLATE_TORCH_INCLUDE_DIR}/../../nvidia/nccl/include)
  target_include_directories(ablate_torch SYSTEM INTERFACE ${ABLATE_NCCL_INCLUDE_DIR})
  target_compile_definitions(ablate_torch INTERFACE ABLATE_CUDA USE_C10D_NCCL)
  target_link_libraries(ablate_torch INTERFACE CUDA::cudart)
  # The driver's library is absent where there is no GPU.
  target_link_options(ablate_torch INTERFACE LINKER:--allow-shlib-undefined)
endif()
foreach(name IN LISTS torch_libraries)
  find_library(ABLATE_LIBRARY_${name} ${name} REQUIRED HINTS ${ABLATE_TORCH_INCLUDE_DIR}/../lib)
  target_link_libraries(ablate_torch INTERFACE ${ABLATE_LIBRARY_${name}})
endforeach()
