#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "client/data/cache.h"
#include "client/data/dataset.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/progress.h"

// Making a dataset's folder. OpenDataset, in dataset.h, reads one.
namespace ablate {

void WriteTokenizerFiles(const TokenizerFile& tokenizer, const std::string& end_of_text,
                         const std::filesystem::path& folder);

// Adds dataset.json to a folder that has the other four files.
Dataset WriteManifest(const std::filesystem::path& folder, const DocumentCounts& counts);

inline constexpr size_t kCacheKeyDigits = 32;

// The folder of a dataset in the cache.
std::filesystem::path CacheEntry(const std::filesystem::path& cache_dir, const std::string& key);

// Nothing if it is missing or damaged.
std::optional<Dataset> OpenIfSound(const std::filesystem::path& entry,
                                   const std::filesystem::path& cache_dir);

// Makes the staged dataset the entry. Of a damaged one, only the dataset's own files are replaced.
void PublishEntry(const StagingFolder& staging, const std::filesystem::path& entry);

// Says nothing if nothing was skipped.
void NoteSkipped(const DocumentCounts& counts, const Reporter& reporter);

// Throws BadInput if `out`, a folder that the user has named, holds anything but a dataset.
void CheckOutputFolder(const std::filesystem::path& out);

// `fill` writes a dataset into an empty folder, which then becomes `out`. If `out` has that dataset
// already it stays, and if it has another, this throws BadInput.
Dataset PlaceDataset(const std::filesystem::path& out, const std::filesystem::path& cache_dir,
                     const std::function<Dataset(const std::filesystem::path&)>& fill);

// Within one file system the shards are linked, and take no more space.
Dataset CopyDataset(const Dataset& dataset, const std::filesystem::path& out,
                    const std::filesystem::path& cache_dir);

}  // namespace ablate
