# cmake -DOUTPUT=FILE -DSOURCES=FILE,... -P write_manifest.cmake
#
# Collects each source's R"variant(...)variant" or R"costs(...)costs" into the JSON of
# common/core/manifest.h, as a C++ string literal.
string(REPLACE "," ";" sources "${SOURCES}")
set(manifest [[{"variant": {}, "costs": {}}]])
foreach(source IN LISTS sources)
  file(READ "${source}" text)
  if(text MATCHES "R\"(variant|costs)\\((.*)\\)(variant|costs)\"")
    string(JSON name ERROR_VARIABLE error GET "${CMAKE_MATCH_2}" name)
    if(error)
      message(FATAL_ERROR "${source}: the description is not valid: ${error}")
    endif()
    string(JSON manifest SET "${manifest}" ${CMAKE_MATCH_1} "${name}" "${CMAKE_MATCH_2}")
  endif()
endforeach()

# An unchanged manifest keeps its time stamp, so that editing a forward pass relinks only the engine.
file(WRITE "${OUTPUT}.new" "R\"manifest(${manifest})manifest\"\n")
file(COPY_FILE "${OUTPUT}.new" "${OUTPUT}" ONLY_IF_DIFFERENT)
file(REMOVE "${OUTPUT}.new")
