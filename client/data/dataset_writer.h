#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "client/data/dataset.h"
#include "client/data/reader/corpus_reader.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/progress.h"

namespace ablate {

// All that decides a dataset's content.
struct DatasetRecipe {
  Corpus corpus;
  Corpus validation;  // Without files, validation is held out of `corpus`.
  int64_t train_bpe = 0;
  TokenizerFile tokenizer;             // Unless `train_bpe` is set.
  std::string configured_end_of_text;  // Likewise; may be empty.
  std::optional<int64_t> validation_tokens;
};

struct WorkFolder {
  // Holds what an interrupted attempt has done, or is empty.
  std::filesystem::path folder;
  // Changes with the files and their order. Work that was done under another is thrown away.
  std::string files_stamp;
  int threads = 1;
};

// Writes the two shards and the two tokenizer files into `folder`. The bytes do not depend on the
// workplace.
DocumentCounts WriteDataset(const DatasetRecipe& recipe, const WorkFolder& work,
                            const std::filesystem::path& folder, const Reporter& reporter);

}  // namespace ablate
