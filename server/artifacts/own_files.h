#pragma once

#include <filesystem>
#include <vector>

namespace ablate::server {

// What ablate has written at or below `path`, which is the folder of a run or a dataset, or within
// one, in the coordinator's `dir`. Each is a file, or a folder that was being filled. A record
// comes before its model. Links are not followed.
std::vector<std::filesystem::path> OwnFilesAt(const std::filesystem::path& dir,
                                              const std::filesystem::path& path);

// Removes the folders between each of `files` and `path`, that one too, which are empty now.
void RemoveEmptyFolders(const std::vector<std::filesystem::path>& files,
                        const std::filesystem::path& path);

}  // namespace ablate::server
