ablate_files(sources tests/sweep *.cc)
ablate_test(sweep_test SOURCES ${sources} LIBRARIES ablate_client_sweep)
target_compile_definitions(sweep_test PRIVATE ABLATE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
