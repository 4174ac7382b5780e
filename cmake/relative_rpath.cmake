# cmake -DPROGRAM=FILE -P relative_rpath.cmake
#
# Makes a program look for its libraries in ../lib alone. INSTALL_RPATH would not do: conda-forge's
# compiler adds its own environment to every program's path, and CMake leaves that there.
file(RPATH_SET FILE "${PROGRAM}" NEW_RPATH "$ORIGIN/../lib")
