# Each folder of the source is one target, named after its path: server/store is ablate_server_store.

# ablate_files(VARIABLE FOLDER PATTERN): a folder's time stamp changes when a file is added or
# removed; unlike CONFIGURE_DEPENDS, that lets Ninja find nothing to do.
function(ablate_files variable folder pattern)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB found ${PROJECT_SOURCE_DIR}/${folder}/${pattern})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# ablate_join_sources(TARGET): compiles up to ten files as one, since most of a file's time goes to
# headers and templates that its neighbours use too. So a private name must be unique in its folder.
function(ablate_join_sources target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${ABLATE_JOIN_SOURCES} UNITY_BUILD_BATCH_SIZE 10)
  if(ABLATE_JOIN_SOURCES)
    # GCC takes an included file for a header, where a member of a private type would be a mistake.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# ablate_folder(FOLDER [USES folder...] [PUBLIC library...] [PRIVATE library...] [option...])
#   USES          the folders that it includes; what those use comes with them
#   PROGRAM name  it is a program that users run, and not a library
#   HOT           it has loops that are worth optimising in full
#   APART         its files are never joined
#   REGISTERS     its files register themselves, so a linker would drop them from an archive
function(ablate_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "APART;HOT;REGISTERS" "PROGRAM" "USES;PUBLIC;PRIVATE")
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
  if(arg_HOT)
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
  endif()
endfunction()
