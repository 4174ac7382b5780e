find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(utf8proc CONFIG REQUIRED)

# Rendering, which knows nothing of the service.
ablate_sources(sources render)
ablate_library(ablate_render
  SOURCES service_status.cc values.cc ${sources}
  PUBLIC ablate_core ablate_statistics
  PRIVATE utf8proc::utf8proc)

ablate_sources(sources . commands usage watch)
list(FILTER sources EXCLUDE REGEX "client/(main|service_status|values).cc$")
ablate_library(ablate_client
  SOURCES ${sources}
  PUBLIC ablate_render ablate_sweep
  PRIVATE ablate_agent ablate_rpc ablate_server ablate_text CLI11::CLI11)

# CLI11 is slow to compile, and has only a dozen words to parse.
set_source_files_properties(usage/arguments.cc PROPERTIES COMPILE_OPTIONS -O0)

ablate_program(ablate SOURCES main.cc LIBRARIES ablate_client OpenSSL::Crypto)

# A part with libraries or generated files of its own has a folder, and adds itself to ablate_client.
file(GLOB parts */CMakeLists.txt)
foreach(part IN LISTS parts)
  get_filename_component(part ${part} DIRECTORY)
  add_subdirectory(${part})
endforeach()
