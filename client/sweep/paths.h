#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "client/data/reader/list_files.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// A path or glob as it was typed.
struct UserPath {
  std::string text;
  Location where;
};

using UserPaths = std::vector<UserPath>;

// Finds what the paths in a sweep file and its options name. Failures throw BadInput that starts
// with the path's place.
class PathFinder {
 public:
  explicit PathFinder(const std::filesystem::path& sweep_file);

  // Whether or not anything is there.
  std::filesystem::path Resolve(const UserPath& path) const;
  std::filesystem::path FindFile(const UserPath& path, std::string_view key) const;
  std::filesystem::path FindFolder(const UserPath& path, std::string_view key) const;
  // The text files that files, folders and globs name.
  std::vector<FileList> ListAll(const UserPaths& patterns) const;

 private:
  std::filesystem::path BaseOf(const UserPath& path) const;
  std::filesystem::path Find(const UserPath& path, std::string_view key,
                             std::filesystem::file_type type) const;

  std::filesystem::path folder_;
};

}  // namespace ablate::sweep
