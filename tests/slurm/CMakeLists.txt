ablate_test(slurm_test SOURCES commands_test.cc config_test.cc planner_test.cc
  LIBRARIES ablate_slurm)
