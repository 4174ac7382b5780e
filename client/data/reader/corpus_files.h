#pragma once

#include <filesystem>
#include <vector>

#include "client/data/reader/list_files.h"
#include "common/base/progress.h"

namespace ablate {

enum class Content { kText, kTokens };

// Each file once, in the order in which it was named.
struct CorpusFiles {
  std::vector<std::filesystem::path> train;
  std::vector<std::filesystem::path> validation;
};

// Sorts the files that a user named by their splits, and leaves out test splits and what describes
// a data set. `validation`, if any, replaces the files that are named for it. Says what it does to
// `note`. Throws BadInput if nothing is left to train on.
CorpusFiles SortCorpusFiles(const std::vector<FileList>& lists, Content content,
                            const LineSink& note,
                            const std::vector<std::filesystem::path>& validation = {});

}  // namespace ablate
