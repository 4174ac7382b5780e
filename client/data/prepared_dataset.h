#pragma once

#include <filesystem>

#include "client/data/dataset.h"
#include "common/base/progress.h"

namespace ablate {

// What runs train on when they name the dataset folder `dir`: that dataset or, if its training
// shard repeats validation text, a copy in the cache with that text cut out. The folder is never
// changed, and is searched once. Throws as OpenDataset does.
Dataset OpenForTraining(const std::filesystem::path& dir, const std::filesystem::path& cache_dir,
                        const Reporter& reporter);

}  // namespace ablate
