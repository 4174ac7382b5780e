#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/data/dataset.h"
#include "client/render/format.h"

namespace ablate {

struct DataPrepareOptions {
  std::vector<std::string> inputs;  // Files, folders or globs.
  std::string field = "text";
  std::filesystem::path tokenizer;
  int train_bpe = 0;
  int validation_tokens = 0;  // 0 is the default.
  bool skip_bad = false;
  int threads = 0;
  std::filesystem::path out;  // May be empty.
  Format format = Format::kTable;
};

// Puts a dataset in the cache, and in `out`, and prints it.
void DataPrepareCommand(const DataPrepareOptions& options);

void PrintDataset(const Dataset& dataset, Format format);

}  // namespace ablate
