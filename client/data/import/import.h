#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/data/dataset.h"
#include "client/data/reader/corpus_files.h"
#include "common/base/progress.h"

namespace ablate {

// As ListFiles, but a folder stands for its .bin files.
FileList ListTokenFiles(const std::string& pattern);

// As SortCorpusFiles, without the indices that belong to other files.
CorpusFiles SortTokenFiles(std::vector<FileList> lists, const std::vector<FileList>& validation,
                           const LineSink& note);

struct ImportRequest {
  CorpusFiles files;
  std::filesystem::path tokenizer;  // The one that gave the ids.
  // The first so many ids of the validation files, or without any, the number to hold out.
  std::optional<int64_t> validation_tokens;
  int bare_bits = 0;  // As DescribeTokenFile takes it.
};

// Joins token files, in their order, into the dataset `out`. Throws BadInput with the file at
// fault, and then leaves nothing behind.
Dataset ImportDataset(const ImportRequest& request, const std::filesystem::path& out,
                      const std::filesystem::path& cache_dir, const Reporter& reporter);

}  // namespace ablate
