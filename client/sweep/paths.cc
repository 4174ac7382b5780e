#include "client/sweep/paths.h"

#include <cstdlib>
#include <format>

namespace ablate::sweep {
namespace {

namespace fs = std::filesystem;

// No shell has seen the path, so a leading ~ is still there.
std::string ExpandHome(const std::string& path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

}  // namespace

PathFinder::PathFinder(const fs::path& sweep_file) : folder_(sweep_file.parent_path()) {
  // A pipe, as in `ablate plan /dev/stdin`, has no folder of its own.
  std::error_code ignored;
  if (folder_.empty() || !fs::is_regular_file(sweep_file, ignored) || folder_ == "/dev") {
    folder_ = ".";
  }
}

fs::path PathFinder::Resolve(const UserPath& path) const {
  return BaseOf(path) / ExpandHome(path.text);
}

fs::path PathFinder::FindFile(const UserPath& path, std::string_view key) const {
  return Find(path, key, fs::file_type::regular);
}

fs::path PathFinder::FindFolder(const UserPath& path, std::string_view key) const {
  return Find(path, key, fs::file_type::directory);
}

std::vector<FileList> PathFinder::ListAll(const UserPaths& patterns) const {
  std::vector<FileList> lists;
  lists.reserve(patterns.size());
  for (const UserPath& pattern : patterns) {
    lists.push_back(
        pattern.where.Blame([&] { return ListFiles(ExpandHome(pattern.text), BaseOf(pattern)); }));
  }
  return lists;
}

// A path in an option may come from the shell's completion, or be meant as if it were in the file.
fs::path PathFinder::BaseOf(const UserPath& path) const {
  if (path.where.line > 0) return folder_;
  const fs::path literal = path.text.substr(0, path.text.find_first_of("*?["));
  const fs::path start = literal == path.text ? literal : literal.parent_path();
  std::error_code ignored;
  return start.empty() || fs::exists(start, ignored) ? "." : folder_;
}

fs::path PathFinder::Find(const UserPath& path, std::string_view key, fs::file_type type) const {
  fs::path found = Resolve(path);
  std::error_code error;
  const fs::file_status status = fs::status(found, error);
  if (status.type() != type) {
    path.where.Fail(std::format(
        "{} must name a {}, but {} {}", key, type == fs::file_type::regular ? "file" : "folder",
        found.string(), fs::exists(status) ? "is not one" : "cannot be found: " + error.message()));
  }
  return found;
}

}  // namespace ablate::sweep
