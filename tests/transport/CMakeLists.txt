ablate_test(transport_test
  SOURCES file_stream_test.cc link_test.cc security_test.cc transfer_test.cc
  LIBRARIES ablate_server)
target_include_directories(transport_test SYSTEM PRIVATE ${ABLATE_SQLITE_INCLUDE_DIR})
