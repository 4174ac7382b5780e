# scripts/package builds this recipe. The programs come from the project's one build, in its pinned
# environment. The script pins each host package to the build that they were linked with, so the
# run requirements follow from those packages' run exports. A library that is linked but not listed
# here fails the build.
schema_version: 1

recipe:
  name: ablate
  version: ${{ env.get("ABLATE_VERSION") }}

source:
  path: ${{ env.get("ABLATE_STAGE") }}
  use_gitignore: false

build:
  number: 0
  dynamic_linking:
    overlinking_behavior: error
    # glibc, which __glibc stands for.
    missing_dso_allowlist:
      [ld-linux-x86-64.so.*, libc.so.*, libdl.so.*, libm.so.*, libpthread.so.*,
       libresolv.so.*, librt.so.*]

outputs:
  - package:
      name: ablate-base
    build:
      script:
        - mkdir -p "$PREFIX/bin"
        - cp bin/ablate bin/ablate-parquet "$PREFIX/bin"
        - cp -R share "$PREFIX"
    requirements:
      host:
        - libabseil
        - libarrow
        - libcurl
        - libgcc
        - libgrpc
        - libparquet
        - libprotobuf
        - libsqlite
        - libstdcxx
        - libutf8proc
        - libzlib
        - openssl
        - pcre2
        - prometheus-cpp
        - yaml-cpp
        - zstd
      run:
        - __glibc >=2.28,<3.0.a0
        - libgcc >=14
        - libstdcxx >=14
    tests:
      - script:
          - ablate --version
          - test ! -e "$PREFIX/lib/libtorch_cpu.so"
    about:
      summary: The client and the coordinator of ablate, without LibTorch

  - package:
      name: ablate
    build:
      skip: flavour == "no-engine"
      string: ${{ flavour }}_h${{ hash }}_0
      script:
        - mkdir -p "$PREFIX/bin"
        - cp bin/ablate-engine "$PREFIX/bin"
    requirements:
      host:
        - _openmp_mutex
        - libgcc
        - libhwy
        - libstdcxx
        - libtorch
        - llvm-openmp  # What libgomp.so.1 leads to.
        - if: flavour != "cpu"
          then: cuda-cudart
      run:
        - ${{ pin_subpackage("ablate-base", exact=True) }}
        - __glibc >=2.28,<3.0.a0
        - libgcc >=14
        - libstdcxx >=14
        # As environment_file in scripts/lib/setup.sh pins them.
        - if: flavour == "cuda12"
          then:
            - libcudnn 9.10.*
            - nccl >=2.30,<3
        - if: flavour != "cpu"
          then:
            - libtorch * cuda*
            - ${{ pin_compatible("cuda-cudart", upper_bound="x") }}
          else: libtorch * cpu_mkl*
    tests:
      - script:
          - ablate-engine devices
    about:
      summary: Finds out which parts of attention a language model needs

  - package:
      name: ablate-python
    build:
      skip: flavour == "no-engine"
      string: ${{ flavour }}_h${{ hash }}_0
    requirements:
      run:
        - ${{ pin_subpackage("ablate", exact=True) }}
        # As in environments/mixers.yml. PyTorch is bound to the LibTorch beside it.
        - python 3.11.*
        - pytorch
        - numpy
    about:
      summary: ablate with Python and PyTorch, for your own attention variants
