# From a sweep file to its runs: parsing, checking, identity and cost estimates.

find_package(yaml-cpp REQUIRED)
find_package(utf8proc CONFIG REQUIRED)

# YAML with line numbers, and names as users type them. Task templates are read with it too.
ablate_library(ablate_yaml
  SOURCES node.cc spelling.cc values.cc yaml.cc
  PUBLIC ablate_text
  PRIVATE yaml-cpp::yaml-cpp utf8proc::utf8proc)

ablate_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(node|spelling|values|yaml).cc$")
ablate_library(ablate_sweep
  SOURCES ${sources}
  PUBLIC ablate_catalog ablate_core ablate_text ablate_yaml
  PRIVATE ablate_digest ablate_statistics ablate_tasks)
