#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

struct DatasetRequest {
  // As SortCorpusFiles gives them. Without validation files, spans of the others are held out.
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> validation_files;
  std::string field = "text";                // Of a row.
  std::filesystem::path tokenizer;           // A tokenizer.json, unless `train_bpe` is set.
  int64_t train_bpe = 0;                     // The size of a vocabulary to learn from the text.
  std::optional<int64_t> validation_tokens;  // The default scales with the corpus.
  bool skip_bad = false;  // Leave out and count the rows and files that cannot be read.
  int threads = 0;        // 0 is every usable core. No result depends on it.

  auto operator<=>(const DatasetRequest&) const = default;
};

struct DocumentCounts {
  int64_t documents = 0;
  int64_t skipped_rows = 0;
  int64_t skipped_files = 0;  // Left out from a fault on.
};

// A folder with the files that ablate/token_shard.h names.
struct Dataset {
  std::filesystem::path dir;
  std::string digest;  // DigestOfDataset(dir).
  int64_t vocabulary = 0;
  int64_t train_tokens = 0;
  int64_t validation_tokens = 0;
  DocumentCounts counts;
};

// The files that a file, folder or glob names, but for ablate's own; a relative one is taken from
// `base`. Throws BadInput if that is none, with a message that the caller can put its own file and
// line before.
std::vector<std::filesystem::path> ListTextFiles(const std::string& pattern,
                                                 const std::filesystem::path& base);

// Returns the cached dataset for this content, or makes it. Names, paths and the order of files
// make no difference. Throws BadInput with the file and line of a fault, and then leaves nothing
// behind; after any other interruption, the next call goes on from there. `note` and `live` are a
// Reporter's.
Dataset PrepareDataset(const DatasetRequest& request, const std::filesystem::path& cache_dir,
                       const std::function<void(std::string_view)>& note,
                       const std::function<void(std::string_view)>& live = {});

// A folder that `ablate data prepare` or `ablate data import` wrote. Its files are read in full
// only when they have changed since the last call. Throws BadInput if it is no such folder, or
// damaged.
Dataset OpenDataset(const std::filesystem::path& dir, const std::filesystem::path& cache_dir);

// The first `count` ids of a text file under the dataset's tokenizer. Throws BadInput if the text
// is shorter.
std::vector<int64_t> LeadingTokens(const Dataset& dataset, const std::filesystem::path& text,
                                   int64_t count);

}  // namespace ablate
