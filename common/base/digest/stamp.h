#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ablate {

// Remembers a digest of some files for as long as none of them changes, so that a large corpus is
// read only once. Files count as unchanged while their paths, inodes, sizes and times are.
class Stamp {
 public:
  // Throws BadInput if one is missing or no regular file.
  Stamp(const std::filesystem::path& cache_dir, const std::vector<std::filesystem::path>& files);

  bool operator==(const Stamp& other) const { return path_ == other.path_; }

  std::string name() const { return path_.filename(); }

  std::optional<std::string> Recall() const;
  // `digest` was computed after the stamp was taken. A cache that cannot be written is no error.
  void Remember(const std::string& digest) const;

 private:
  std::filesystem::path path_;
  // False if a file is so new that it could change again within one tick of its clock.
  bool settled_ = true;
};

}  // namespace ablate
