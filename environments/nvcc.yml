# With this, scripts/lint compiles the CUDA kernels without the 6 GB of cuda.yml.
channels: [conda-forge]
dependencies:
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - gxx=14
  - sysroot_linux-64=2.28
  - ccache=4
