# Compiler settings.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# The first build is part of a new user's wait, and most code here only waits for a disk, a socket
# or LibTorch. So the default is -O1, and the targets with hot loops ask for more.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# Arrow's package asks for this too. Set only there, it would change every compiler command at the
# second configuration, and all would be built again.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_library(ablate_options INTERFACE)
target_include_directories(ablate_options INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(ablate_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
target_link_libraries(ablate_options INTERFACE Threads::Threads)
