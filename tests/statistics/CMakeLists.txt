ablate_files(sources tests/statistics *.cc)
ablate_test(statistics_test SOURCES ${sources} LIBRARIES ablate_common_study_procedures)
