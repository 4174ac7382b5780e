# Each folder of the source is one target, named after its path: server/store is ablate_server_store.

# ablate_files(VARIABLE FOLDER PATTERN): a folder's time stamp changes when a file is added or
# removed; unlike CONFIGURE_DEPENDS, that lets Ninja find nothing to do.
function(ablate_files variable folder pattern)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB found ${PROJECT_SOURCE_DIR}/${folder}/${pattern})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# ablate_join_sources(TARGET): compiles its files in equal batches of up to 14, since most of a file's
# time goes to templates that its neighbours use too. So a private name must be unique in its folder.
function(ablate_join_sources target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  math(EXPR batches "(${count} + 13) / 14")
  math(EXPR size "(${count} + ${batches} - 1) / ${batches}")
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${ABLATE_JOIN_SOURCES} UNITY_BUILD_BATCH_SIZE ${size})
  if(ABLATE_JOIN_SOURCES)
    # GCC takes an included file for a header, where a member of a private type would be a mistake.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# ablate_precompile(NAME HEADERS header... [LIBRARIES library...]): parses these and the usual
# standard headers once, for every target that is given to ablate_use_precompiled.
function(ablate_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(ablate_headers_${name} OBJECT EXCLUDE_FROM_ALL
    ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(ablate_headers_${name} PRIVATE ablate_options ${arg_LIBRARIES})
  target_precompile_headers(ablate_headers_${name} PRIVATE ${arg_HEADERS}
    <algorithm> <chrono> <filesystem> <format> <functional> <map> <nlohmann/json.hpp> <set> <thread>)
endfunction()

function(ablate_use_precompiled target name)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ablate_headers_${name})
  endif()
endfunction()

# ablate_folder(FOLDER [USES folder...] [PUBLIC library...] [PRIVATE library...] [option...])
#   USES          the folders that it includes; what those use comes with them
#   HEADERS name  the precompiled ones for it and its users; else `standard`, or those of USES
#   PROGRAM name  it is a program that users run, and not a library
#   HOT           it has loops that are worth optimising in full
#   APART         its files are never joined
#   REGISTERS     its files register themselves, so a linker would drop them from an archive
function(ablate_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "APART;HOT;REGISTERS" "HEADERS;PROGRAM" "USES;PUBLIC;PRIVATE")
  string(MAKE_C_IDENTIFIER ablate_${folder} target)
  ablate_files(sources ${folder} *.cc)
  if(arg_PROGRAM)
    set(target ${arg_PROGRAM})
    add_executable(${target} ${sources})
    add_dependencies(programs ${target})
    install(TARGETS ${target})
  elseif(arg_REGISTERS)
    add_library(${target} OBJECT ${sources})
    target_sources(${target} INTERFACE
      $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:${target}>>)
  else()
    add_library(${target} STATIC ${sources})
  endif()
  list(TRANSFORM arg_USES REPLACE / _)
  list(TRANSFORM arg_USES PREPEND ablate_)
  target_link_libraries(${target}
    PUBLIC ablate_options ${arg_USES} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(NOT arg_APART)
    ablate_join_sources(${target})
  endif()
  foreach(used IN LISTS arg_USES)
    if(NOT arg_HEADERS)
      get_property(arg_HEADERS TARGET ${used} PROPERTY ABLATE_HEADERS)
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY ABLATE_HEADERS ${arg_HEADERS})
  if(arg_HOT)  # A precompiled header serves one level of optimisation.
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
  elseif(arg_HEADERS)
    ablate_use_precompiled(${target} ${arg_HEADERS})
  else()
    ablate_use_precompiled(${target} standard)
  endif()
endfunction()
