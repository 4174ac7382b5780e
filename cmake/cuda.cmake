# Turns the CUDA language on, for every GPU that the toolkit and the kernels both allow.

find_package(CUDAToolkit REQUIRED)
# Code for one compute capability also runs on the later ones of its major number. GPUs that are
# newer than all of these compile the last one's PTX.
set(architectures 75-real 80-real 90-real 100-real 120)
if(CUDAToolkit_VERSION VERSION_LESS 13)
  list(TRANSFORM architectures REPLACE 75 70)
endif()
set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "The GPUs to compile the kernels for")
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_STANDARD 20)
enable_language(CUDA)
