#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "common/base/digest/stamp.h"
#include "common/base/files.h"

namespace ablate {

// Where one process at a time builds a folder. Whatever a killed process left is taken over.
class StagingFolder {
 public:
  // Waits for any other builder of `key`, and calls `on_wait` first.
  StagingFolder(const std::filesystem::path& parent, const std::string& key,
                const std::function<void()>& on_wait);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder();

  // Empty at first.
  std::filesystem::path result() const { return path_ / "result"; }
  // As the last builder left it, so it may not exist.
  std::filesystem::path work() const { return path_ / "work"; }

  // Leaves the work for the next builder. Otherwise all goes with this object.
  void KeepWork() { keeps_work_ = true; }

  // Renames the result to `entry`, which is missing or an empty folder.
  void Publish(const std::filesystem::path& entry) const;

 private:
  std::filesystem::path path_;
  std::filesystem::path lock_path_;
  Descriptor lock_;
  bool keeps_work_ = false;
};

}  // namespace ablate
