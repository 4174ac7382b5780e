ablate_test(slurm_test SOURCES config_test.cc planner_test.cc LIBRARIES ablate_slurm)
