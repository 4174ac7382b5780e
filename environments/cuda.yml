# What building and running ablate on NVIDIA GPUs needs. Keep the shared pins equal to cpu.yml's.
# This is the CUDA 13 build. scripts/lib/setup.sh derives the CUDA 12 one from it.
channels: [conda-forge]
dependencies:
  - libtorch=2.10.0=cuda130*
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-libraries-dev
  - cuda-nvtx-dev
  - nccl>=2.29.3,<3  # From 2.30 on, a gang may have two MIG slices of one GPU.
  - gxx=14
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4
  - esbuild=0.28
  - libgrpc=1.78
  - libprotobuf=6.33.5
  - libsqlite=3.54
  - gtest=1.18
  - cli11=2.7
  - yaml-cpp=0.8
  - nlohmann_json=3.12
  - pcre2=10.47
  - libutf8proc=2.11
  - openssl=3
  - zlib=1.3
  - libboost-headers=1.91
  - libhwy=1.4
  - zstd=1.5
  - libparquet=24
  - libcurl=8
  - prometheus-cpp=1.3
