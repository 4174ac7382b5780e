# The engine uses these first two folders, so they may depend on the JSON header and nothing else.
find_path(ABLATE_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
target_include_directories(ablate_options SYSTEM INTERFACE ${ABLATE_JSON_INCLUDE_DIR})
ablate_precompile(standard)
ablate_folder(common/base)

foreach(folder mixers ops ops/portable ops/tuned train)
  ablate_files(sources worker/engine/${folder} *.cc)
  list(APPEND described ${sources})
endforeach()
set(manifest ${CMAKE_CURRENT_BINARY_DIR}/manifest.inc)
set(manifest_script ${PROJECT_SOURCE_DIR}/cmake/write_manifest.cmake)
list(JOIN described "," described_list)
add_custom_command(OUTPUT ${manifest}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${manifest} -DSOURCES=${described_list} -P ${manifest_script}
  DEPENDS ${described} ${manifest_script}
  COMMENT "Writing the engine's manifest" VERBATIM)
add_custom_target(ablate_variant_manifest DEPENDS ${manifest})

ablate_folder(common/core USES common/base)
add_dependencies(ablate_common_core ablate_variant_manifest)
target_include_directories(ablate_common_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ablate_common_core PRIVATE ABLATE_VERSION="${PROJECT_VERSION}")

if(NOT ABLATE_SERVICE)
  return()
endif()

find_path(ABLATE_BOOST_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
ablate_folder(common/base/digest USES common/base PRIVATE OpenSSL::Crypto)
ablate_folder(common/base/text HOT USES common/base
  PRIVATE utf8proc::utf8proc ZLIB::ZLIB zstd::libzstd_shared)
target_include_directories(ablate_common_base_text SYSTEM PRIVATE ${ABLATE_BOOST_INCLUDE_DIR})
ablate_folder(common/base/yaml USES common/base/text PRIVATE yaml-cpp::yaml-cpp)
ablate_folder(common/core/identity USES common/base/digest common/core)

ablate_folder(common/study USES common/base/text common/core/identity)
ablate_folder(common/study/statistics USES common/base/yaml common/study)
target_include_directories(ablate_common_study_statistics SYSTEM PRIVATE ${ABLATE_BOOST_INCLUDE_DIR})
ablate_folder(common/study/procedures USES common/study/statistics)

add_subdirectory(${PROJECT_SOURCE_DIR}/proto proto)
ablate_folder(common/rpc HEADERS grpc USES common/core/identity
  PUBLIC ablate_proto PRIVATE absl::crc32c absl::log_globals OpenSSL::Crypto)
