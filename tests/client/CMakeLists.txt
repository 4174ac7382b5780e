ablate_files(sources tests/client *.cc)
ablate_test(client_test SOURCES ${sources} LIBRARIES ablate_client_doctor)
