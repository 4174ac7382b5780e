ablate_files(sources tests/text *.cc)
ablate_test(text_test SOURCES ${sources} LIBRARIES ablate_client_data_import ZLIB::ZLIB)
