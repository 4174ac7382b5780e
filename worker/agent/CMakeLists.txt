# The coordinator starts Slurm's commands with it too.
ablate_library(ablate_process SOURCES process.cc PUBLIC ablate_core)

ablate_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/process.cc$")
ablate_library(ablate_agent
  SOURCES ${sources}
  PUBLIC ablate_core ablate_process
  PRIVATE ablate_rpc ${CMAKE_DL_LIBS})
