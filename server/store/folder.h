#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/files.h"

namespace ablate::server {

inline constexpr std::string_view kDatabaseFile = "results.db";

// The name of the network file system with this statfs type, or nothing for a local one.
std::string_view NetworkFileSystemName(uint32_t type);

// A coordinator's folder, which no other coordinator can take while this lives.
class Folder {
 public:
  // Creates it if need be. Throws BadInput if it cannot be had.
  explicit Folder(const std::filesystem::path& dir);

  // Absolute, with links resolved.
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path connect_file() const { return path_ / "connect.json"; }
  std::filesystem::path datasets() const { return path_ / "datasets"; }
  std::filesystem::path run(const std::string& id) const { return path_ / "runs" / id; }

  // Empty on a local file system.
  std::string_view NetworkFileSystem() const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace ablate::server
