# Gets workers from Slurm. It knows the scheduler's types, but not the coordinator or gRPC.
ablate_sources(sources .)
ablate_library(ablate_slurm
  SOURCES ${sources}
  PUBLIC ablate_scheduler
  PRIVATE ablate_digest ablate_process ablate_yaml)
