# Not built by default: bench/coordinator/run builds and starts it.
add_executable(coordinator_bench EXCLUDE_FROM_ALL fleet.cc main.cc server_process.cc trial.cc)
target_link_libraries(coordinator_bench PRIVATE ablate_server_store ablate_worker_agent)
add_dependencies(coordinator_bench ablate)
