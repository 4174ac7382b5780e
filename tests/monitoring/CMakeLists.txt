ablate_files(sources tests/monitoring *.cc)
ablate_test(monitoring_test SOURCES ${sources} LIBRARIES ablate_client_watch ablate_server)
target_include_directories(monitoring_test SYSTEM PRIVATE ${ABLATE_SQLITE_INCLUDE_DIR})
