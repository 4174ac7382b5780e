#pragma once

#include <filesystem>
#include <stop_token>

// A dataset at ROOT/datasets/DIGEST, where ROOT is a coordinator's folder or a worker's copies.
// Its files are read once, and then again only when their inode, size or times have changed:
// ROOT/stamps remembers their digests. All throw Cancelled after a request to stop.
namespace ablate {

// Whether it has all its files, but they do not have its digest.
bool IsDamagedDataset(const std::filesystem::path& dir, const std::stop_token& stop = {});
bool IsIntactDataset(const std::filesystem::path& dir, const std::stop_token& stop = {});
// For the coordinator's own. Throws BadInput if it is damaged.
void RefuseDamagedDataset(const std::filesystem::path& dir, const std::stop_token& stop = {});

}  // namespace ablate
