ablate_files(sources tests/sweep *.cc)
ablate_test(sweep_test SOURCES ${sources} LIBRARIES ablate_client_sweep)
