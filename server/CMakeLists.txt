ablate_sources(sources scheduler)
ablate_library(ablate_scheduler SOURCES ${sources} PUBLIC ablate_core HOT)

# The migrations are compiled in. A new one is added to the end of this list; none ever changes.
set(migrations
  store/migrations/001_initial.sql
  store/migrations/002_gpus.sql
  store/migrations/003_origins.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(migration_literals "")
foreach(migration IN LISTS migrations)
  file(READ ${migration} sql)
  string(APPEND migration_literals "R\"sql(${sql})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@migration_literals@" @ONLY)

find_library(ABLATE_SQLITE_LIBRARY sqlite3 REQUIRED)
find_path(ABLATE_SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
find_package(utf8proc CONFIG REQUIRED)
ablate_sources(sources store)
ablate_library(ablate_store
  SOURCES ${sources}
  PUBLIC ablate_scheduler
  PRIVATE ablate_statistics ${ABLATE_SQLITE_LIBRARY} utf8proc::utf8proc)
target_include_directories(ablate_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(ablate_store SYSTEM PRIVATE ${ABLATE_SQLITE_INCLUDE_DIR})

find_package(gRPC CONFIG REQUIRED)
add_subdirectory(slurm)

find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
ablate_sources(sources . artifacts metrics security service)
ablate_library(ablate_server
  SOURCES ${sources}
  PUBLIC ablate_store
  PRIVATE ablate_digest ablate_rpc ablate_slurm ablate_statistics
    gRPC::grpc++_reflection OpenSSL::Crypto prometheus-cpp::pull resolv)
