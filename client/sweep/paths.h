#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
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

struct FoundPath {
  std::string typed;
  std::string absolute;  // A glob stays one.
  std::string key;       // Empty unless it had to name one file or folder.
};

// Finds what the paths in a sweep file and its options name. Failures throw BadInput that starts
// with the path's place. A finder and its copies remember what they were asked for, which is how a
// bundle knows the paths of any key.
class PathFinder {
 public:
  explicit PathFinder(const std::filesystem::path& sweep_file);
  PathFinder() : PathFinder(std::filesystem::path()) {}

  // Whether or not anything is there.
  std::filesystem::path Resolve(const UserPath& path) const;
  std::filesystem::path FindFile(const UserPath& path, std::string_view key) const;
  std::filesystem::path FindFolder(const UserPath& path, std::string_view key) const;
  // The text files that files, folders and globs name.
  std::vector<FileList> ListAll(const UserPaths& patterns) const;

  // Those that were asked for from this value of the sweep.
  std::vector<FoundPath> FoundAt(const Location& where) const;

 private:
  using Place = std::pair<std::shared_ptr<const std::string>, int>;

  FoundPath& Remember(const UserPath& path) const;
  std::filesystem::path BaseOf(const UserPath& path) const;
  std::filesystem::path Find(const UserPath& path, std::string_view key,
                             std::filesystem::file_type type) const;

  std::filesystem::path folder_;
  std::shared_ptr<std::map<Place, std::vector<FoundPath>>> found_;
};

}  // namespace ablate::sweep
