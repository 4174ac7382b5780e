#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/render/format.h"

namespace ablate {

struct DataImportOptions {
  // Files, globs, or folders, which stand for their .bin files.
  std::vector<std::string> inputs;
  std::vector<std::string> validation;
  std::filesystem::path tokenizer;
  int validation_tokens = 0;  // 0 is the default.
  int bits = 0;               // Likewise.
  std::filesystem::path out;
  Format format = Format::kTable;
};

// Makes a dataset of nanoGPT's, llm.c's or Megatron's token files, and prints it.
void DataImportCommand(const DataImportOptions& options);

}  // namespace ablate
