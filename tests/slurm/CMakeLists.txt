ablate_files(sources tests/slurm *.cc)
ablate_test(slurm_test SOURCES ${sources} LIBRARIES ablate_server_slurm)
