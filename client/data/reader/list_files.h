#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/data/reader/own_files.h"

namespace ablate {

// What one path or glob names.
struct FileList {
  std::vector<std::filesystem::path> files;
  // The start of each file's path that lies above what was named.
  std::filesystem::path above;
  std::vector<OwnFile> left_out;
};

// As ListTextFiles in dataset.h, except that every file may have been left out.
FileList ListFiles(const std::string& pattern, const std::filesystem::path& base);

// Keeps the first of the paths that lead to one file.
std::vector<std::filesystem::path> EachFileOnce(const std::vector<std::filesystem::path>& files);

}  // namespace ablate
