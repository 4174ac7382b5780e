#include "client/sweep/paths.h"

#include <algorithm>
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

// Links stay, since their names may tell a corpus's splits, but for those that ".." leads out of.
fs::path WithoutDots(const fs::path& absolute) {
  fs::path result;
  for (const fs::path& part : absolute) {
    std::error_code error;
    const fs::path above = part == ".." ? fs::canonical(result / part, error) : fs::path();
    if (part != ".") result = above.empty() ? result / part : above;
  }
  return result;
}

std::string AbsolutePattern(const fs::path& base, const std::string& pattern) {
  const fs::path folder = fs::absolute(base);
  std::error_code ignored;
  const bool is_glob =
      pattern.find_first_of("*?[") != std::string::npos && !fs::exists(folder / pattern, ignored);
  std::string start;
  for (const char c : folder.native()) {
    if (is_glob && std::string_view("*?[]\\").find(c) != std::string_view::npos) start += '\\';
    start += c;
  }
  return WithoutDots(fs::path(start) / pattern);
}

}  // namespace

PathFinder::PathFinder(const fs::path& sweep_file)
    : folder_(sweep_file.parent_path()),
      found_(std::make_shared<std::map<Place, std::vector<FoundPath>>>()) {
  // A pipe, as in `ablate plan /dev/stdin`, has no folder of its own.
  std::error_code ignored;
  if (folder_.empty() || !fs::is_regular_file(sweep_file, ignored) || folder_ == "/dev") {
    folder_ = ".";
  }
}

fs::path PathFinder::Resolve(const UserPath& path) const {
  Remember(path);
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
    Remember(pattern);
    lists.push_back(
        pattern.where.Blame([&] { return ListFiles(ExpandHome(pattern.text), BaseOf(pattern)); }));
  }
  return lists;
}

std::vector<FoundPath> PathFinder::FoundAt(const Location& where) const {
  const auto found = found_->find({where.origin, where.offset});
  return found == found_->end() ? std::vector<FoundPath>() : found->second;
}

FoundPath& PathFinder::Remember(const UserPath& path) const {
  std::vector<FoundPath>& found = (*found_)[{path.where.origin, path.where.offset}];
  const auto known = std::ranges::find(found, path.text, &FoundPath::typed);
  if (known != found.end()) return *known;
  return found.emplace_back(path.text, AbsolutePattern(BaseOf(path), ExpandHome(path.text)), "");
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
  Remember(path).key = key;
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
