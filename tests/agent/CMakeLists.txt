ablate_files(sources tests/agent *.cc)
ablate_test(agent_test SOURCES ${sources} LIBRARIES ablate_worker_agent)
