ablate_sources(sources .)
ablate_test(statistics_test SOURCES ${sources} LIBRARIES ablate_statistics)
