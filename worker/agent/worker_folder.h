#pragma once

#include <filesystem>
#include <string_view>

#include "common/base/files.h"
#include "worker/agent/coordinator_link.h"

namespace ablate {

// Creates `dir` and locks the file `name` in it until the descriptor is closed, which the kernel
// does however the process ends. The descriptor is empty if another process holds the lock.
Descriptor TryLock(const std::filesystem::path& dir, std::string_view name);

// A worker's own folder, which holds its id and the spec of the rank in each slot.
class WorkerFolder {
 public:
  // Throws BadInput if another worker is using it.
  explicit WorkerFolder(const std::filesystem::path& dir);

  const WorkerIdentity& identity() const { return identity_; }
  const std::filesystem::path& path() const { return dir_; }
  std::filesystem::path SpecFile(int slot) const;
  // For copies of the coordinator's files. All in it is the worker's to remove.
  std::filesystem::path Copies() const { return dir_ / "worker-copies"; }
  // The engines' own, for the checks of their GPU kernels that have passed. It outlives the worker.
  std::filesystem::path Proofs() const { return dir_ / "proofs"; }

 private:
  std::filesystem::path dir_;
  Descriptor lock_;
  WorkerIdentity identity_;
};

}  // namespace ablate
