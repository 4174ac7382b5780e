ablate_folder(client/data/overlap HOT)
ablate_folder(client/data/tokenizer HOT USES common/base/text common/core
  PRIVATE PCRE2::8BIT utf8proc::utf8proc)
ablate_folder(client/data/parquet PROGRAM ablate-parquet USES common/base/text
  PRIVATE Parquet::parquet_shared)
ablate_folder(client/data/reader USES client/data/tokenizer)
add_dependencies(ablate_client_data_reader ablate-parquet)  # It runs that for Parquet and Arrow.
set_source_files_properties(data/reader/token_file.cc PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
ablate_folder(client/data USES client/data/overlap client/data/reader common/core/identity)
ablate_folder(client/data/hub USES client/data PRIVATE CURL::libcurl OpenSSL::Crypto)
ablate_folder(client/data/import HOT USES client/data)
ablate_folder(client/data/tasks USES client/data common/base/yaml PRIVATE utf8proc::utf8proc)

ablate_folder(client/sweep USES client/data/hub client/data/tasks common/study/procedures)
ablate_folder(client/render USES common/rpc common/study/statistics PRIVATE utf8proc::utf8proc)
ablate_folder(client/access USES client/render client/sweep server/service worker/agent)
ablate_folder(client/watch USES client/access)
add_subdirectory(report)
ablate_folder(client/share USES client/report PRIVATE absl::crc32c)
ablate_folder(client/usage USES client/access PRIVATE CLI11::CLI11)
# CLI11 is slow to compile, and has only a dozen words to parse.
set_source_files_properties(usage/arguments.cc PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O0)
ablate_folder(client/commands REGISTERS
  USES client/data/import client/share client/usage client/watch server)
ablate_folder(client/doctor REGISTERS USES client/commands)
ablate_folder(client PROGRAM ablate USES client/doctor PRIVATE OpenSSL::Crypto)
