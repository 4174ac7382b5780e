find_package(Parquet CONFIG REQUIRED)
find_package(PCRE2 CONFIG REQUIRED)
find_package(utf8proc CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd CONFIG REQUIRED)

# What runs for every byte or token is optimised in full, and the rest compiles quickly.
ablate_library(ablate_tokenizer HOT
  SOURCES
    unicode.cc
    reader/faults.cc
    tokenizer/added_tokens.cc
    tokenizer/bpe.cc
    tokenizer/bpe_trainer.cc
    tokenizer/byte_alphabet.cc
    tokenizer/cuts.cc
    tokenizer/normalizer.cc
    tokenizer/pattern.cc
    tokenizer/pre_tokenizer.cc
    tokenizer/tokenizer.cc
  PRIVATE PCRE2::8BIT utf8proc::utf8proc)

ablate_sources(sources overlap)
ablate_library(ablate_overlap HOT SOURCES ${sources})

ablate_sources(sources . import reader)
list(FILTER sources EXCLUDE REGEX "/(unicode|faults).cc$")
ablate_library(ablate_text
  SOURCES ${sources} tokenizer/tokenizer_config.cc tokenizer/tokenizer_file.cc
  PUBLIC ablate_core ablate_overlap ablate_tokenizer
  PRIVATE ablate_digest ZLIB::ZLIB zstd::libzstd_shared)
set_source_files_properties(import/import.cc import/token_file.cc PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

# Whatever reads text runs this program for Parquet and Arrow, so it is built with the library.
ablate_program(ablate-parquet
  SOURCES parquet/main.cc reader/file_format.cc
  LIBRARIES ablate_tokenizer Parquet::parquet_shared)
add_dependencies(ablate_text ablate-parquet)
