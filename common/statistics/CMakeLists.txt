# Cells, tests and verdicts as pure functions. The coordinator and the tables use the same ones.

find_path(ABLATE_BOOST_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

ablate_sources(sources .)
ablate_library(ablate_statistics SOURCES ${sources} PUBLIC ablate_core)
target_include_directories(ablate_statistics SYSTEM PRIVATE ${ABLATE_BOOST_INCLUDE_DIR})
