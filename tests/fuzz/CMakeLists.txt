# The fuzz targets without the fuzzer, which scripts/fuzz builds.
if(ABLATE_ENGINE)
  ablate_test(fuzz_test
    SOURCES data_targets.cc engine_targets.cc replay_test.cc target.cc
    LIBRARIES ablate_worker_engine_commands ablate_client_data ablate_common_base_yaml)
endif()
