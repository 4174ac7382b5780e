ablate_folder(server/scheduler HOT USES common/core)

# The migrations are compiled in, in the order of their numbers.
ablate_files(migrations server/store/migrations *.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(migration_literals "")
foreach(migration IN LISTS migrations)
  file(READ ${migration} sql)
  string(APPEND migration_literals "R\"sql(${sql})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@migration_literals@" @ONLY)

find_library(ABLATE_SQLITE_LIBRARY sqlite3 REQUIRED)
find_path(ABLATE_SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
ablate_folder(server/store USES common/study/procedures server/scheduler
  PRIVATE ${ABLATE_SQLITE_LIBRARY} utf8proc::utf8proc)
target_include_directories(ablate_server_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(ablate_server_store SYSTEM PRIVATE ${ABLATE_SQLITE_INCLUDE_DIR})

ablate_folder(server/slurm USES common/base/yaml common/rpc server/scheduler)
ablate_folder(server/security USES common/rpc PRIVATE OpenSSL::Crypto resolv)
ablate_folder(server/coordinator USES common/rpc server/store)
ablate_folder(server/metrics USES server/coordinator server/security PRIVATE prometheus-cpp::pull)
ablate_folder(server/service USES server/metrics)
ablate_folder(server/artifacts USES server/service)
ablate_folder(server USES server/artifacts server/slurm PRIVATE gRPC::grpc++_reflection)
