ablate_files(sources tests/core *.cc)
ablate_test(core_test SOURCES ${sources} LIBRARIES ablate_common_core)
