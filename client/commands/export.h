#pragma once

#include <filesystem>

namespace ablate {

// Copies the files of `model_dir` to a folder that appears whole or not at all. Throws BadInput if
// the destination exists and is anything but an empty folder.
void CopyModel(const std::filesystem::path& model_dir, const std::filesystem::path& destination);

}  // namespace ablate
