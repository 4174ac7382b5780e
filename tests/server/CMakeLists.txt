ablate_test(server_test
  SOURCES adaptive_seeds_test.cc schema_test.cc search_test.cc service_durability_test.cc
    service_operation_test.cc service_test.cc store_test.cc tuning_test.cc
  LIBRARIES ablate_server)
target_include_directories(server_test SYSTEM PRIVATE ${ABLATE_SQLITE_INCLUDE_DIR})

# The simulation takes the worker's reconciling without the rest of the worker.
ablate_test(scheduler_test
  SOURCES health_test.cc placer_test.cc preemption_test.cc scheduler_arms_test.cc
    scheduler_code_test.cc scheduler_evaluation_test.cc scheduler_gang_test.cc scheduler_health_test.cc
    scheduler_priority_test.cc scheduler_sharing_test.cc scheduler_test.cc
    simulation_test.cc slot_health_test.cc
    ${PROJECT_SOURCE_DIR}/worker/agent/reconcile.cc
  LIBRARIES ablate_server_scheduler)
set_source_files_properties(${PROJECT_SOURCE_DIR}/worker/agent/reconcile.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
