#include "client/data/reader/list_files.h"

#include <glob.h>

#include <algorithm>
#include <format>
#include <memory>
#include <optional>
#include <set>
#include <system_error>
#include <unordered_set>
#include <utility>

#include "common/base/error.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void ThrowUnreadable(const fs::path& path, std::error_code error) {
  throw BadInput(std::format("cannot read {}: {}", path.string(), error.message()));
}

// The entries of a folder that are not hidden, by name.
std::vector<fs::path> VisibleEntries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (!name.native().starts_with('.')) entries.push_back(folder / name);
  }
  if (error) ThrowUnreadable(folder, error);
  std::ranges::sort(entries);
  return entries;
}

// Collects regular files, following links. Each folder is entered once, so loops end.
class Walk {
 public:
  explicit Walk(const fs::path& root) : own_(root) {}

  void Visit(const fs::path& path) {
    if (std::optional<OwnFile> own = own_.Find(path)) {
      left_out_.push_back(*std::move(own));
      return;
    }
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error == std::errc::too_many_symbolic_link_levels) return;
    if (error) ThrowUnreadable(path, error);
    if (fs::is_regular_file(status)) {
      files_.push_back(path);
    } else if (fs::is_directory(status) && entered_.insert(fs::canonical(path)).second) {
      for (const fs::path& entry : VisibleEntries(path)) Visit(entry);
    }
  }

  const std::vector<fs::path>& files() const { return files_; }
  const std::vector<OwnFile>& left_out() const { return left_out_; }

 private:
  OwnFiles own_;
  std::vector<OwnFile> left_out_;
  std::set<fs::path> entered_;
  std::vector<fs::path> files_;
};

std::vector<fs::path> Glob(const fs::path& folder, const fs::path& pattern) {
  std::string escaped;
  for (const char c : folder.native()) {
    if (std::string_view("*?[]\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (glob((escaped / pattern).c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  std::vector<fs::path> matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  // ".*" matches these too.
  std::erase_if(matches, [](const fs::path& path) {
    return path.filename() == "." || path.filename() == "..";
  });
  return matches;
}

// Adds the paths below `folder` that `pattern` matches. As in a shell, "**" stands for any number
// of folders, and follows no links.
void Expand(const fs::path& folder, const fs::path& pattern, std::set<fs::path>& matches) {
  const auto stars = std::ranges::find(pattern, fs::path("**"));
  if (stars == pattern.end()) {
    for (fs::path& match : Glob(folder, pattern)) matches.insert(std::move(match));
    return;
  }
  fs::path before;
  fs::path after;
  for (auto part = pattern.begin(); part != stars; ++part) before /= *part;
  for (auto part = std::next(stars); part != pattern.end(); ++part) after /= *part;
  std::vector<fs::path> folders = before.empty() ? std::vector{folder} : Glob(folder, before);
  while (!folders.empty()) {
    const fs::path next = std::move(folders.back());
    folders.pop_back();
    if (!next.empty() && !fs::is_directory(next)) continue;
    Expand(next, after.empty() ? "*" : after, matches);
    for (const fs::path& entry : VisibleEntries(next)) {
      if (fs::is_directory(fs::symlink_status(entry))) folders.push_back(entry);
    }
  }
}

// The parts of a glob before the first that is no plain name.
fs::path PlainStart(const fs::path& pattern) {
  fs::path start;
  for (const fs::path& part : pattern) {
    if (part.native().find_first_of("*?[") != std::string::npos) break;
    start /= part;
  }
  return start;
}

// The folder that holds what `named` names from `base`.
fs::path FolderAbove(const fs::path& named, const fs::path& base) {
  const fs::path path = base / named;
  const fs::path trimmed = path.has_filename() ? path : path.parent_path();
  return named.empty() ? trimmed : trimmed.parent_path();
}

}  // namespace

std::vector<fs::path> EachFileOnce(const std::vector<fs::path>& files) {
  std::vector<fs::path> result;
  std::unordered_set<std::string> seen;
  for (const fs::path& file : files) {
    std::error_code error;
    const fs::path target = fs::canonical(file, error);
    if (error || seen.insert(target).second) result.push_back(file);
  }
  return result;
}

FileList ListFiles(const std::string& pattern, const fs::path& base) {
  if (pattern.empty()) throw BadInput("the path of the text is empty");
  const fs::path path = base / pattern;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const fs::path named = error ? PlainStart(pattern) : fs::path(pattern);
  const fs::path above = FolderAbove(named, base);
  if (!error && !fs::is_directory(status) && !fs::is_regular_file(status)) return {{path}, above};

  std::set<fs::path> roots;
  if (!error) {
    roots.insert(path);
  } else if (pattern.find_first_of("*?[") != std::string::npos) {
    Expand(fs::path(pattern).is_absolute() ? fs::path() : base, pattern, roots);
    if (roots.empty()) throw BadInput(std::format("no file matches {}", path.string()));
  } else if (status.type() == fs::file_type::not_found) {
    throw BadInput(std::format("{} does not exist", path.string()));
  } else {
    ThrowUnreadable(path, error);
  }
  Walk walk(base / named);
  for (const fs::path& root : roots) walk.Visit(root);
  if (walk.files().empty() && walk.left_out().empty()) {
    throw BadInput(std::format("there are no files in {}", path.string()));
  }
  return {walk.files(), above, walk.left_out()};
}

std::vector<fs::path> ListTextFiles(const std::string& pattern, const fs::path& base) {
  const FileList list = ListFiles(pattern, base);
  if (list.files.empty()) RefuseOwnFile(list.left_out.front());
  return EachFileOnce(list.files);
}

}  // namespace ablate
