find_package(ZLIB REQUIRED)

ablate_test(text_test
  SOURCES corpus_files_test.cc dataset_test.cc overlap_test.cc reader_test.cc tokenizer_test.cc
  LIBRARIES ablate_digest ablate_text ZLIB::ZLIB)
