ablate_test(agent_test
  SOURCES hardware_test.cc rank_test.cc reconcile_test.cc task_test.cc
  LIBRARIES ablate_agent)
