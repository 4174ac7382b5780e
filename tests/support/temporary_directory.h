#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/files.h"

namespace ablate::test {

// A fresh folder that is removed with everything in it.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string name = std::filesystem::temp_directory_path() / "ablate-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) ThrowSystemError("create", name);
    path_ = name;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  // Writes a file, with the folders above it, and returns its path.
  std::filesystem::path Write(const std::filesystem::path& name, std::string_view bytes) const {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    WriteFileAtomically(file, bytes);
    return file;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace ablate::test
