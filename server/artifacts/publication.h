#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "common/rpc/artifacts.h"
#include "server/coordinator/coordinator.h"
#include "server/store/folder.h"

// The coordinator's side of a worker's transfers.
namespace ablate::server {

// A file with a new name and content, for as long as this lives. Whoever can read it sees the
// coordinator's own folder, and not a copy or a namesake.
class Marker {
 public:
  explicit Marker(const Folder& folder);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  static bool IsOne(const std::filesystem::path& path);

  std::string name() const { return path_.filename(); }
  const std::string& digest() const { return digest_; }

 private:
  std::filesystem::path path_;
  std::string digest_;
};

// A checkpoint, or a record with its model, on its way into a run's folder. It leaves no trace
// unless it is committed. Throws StaleAttempt if the attempt ends before that.
class Publication {
 public:
  // Throws BadInput for a name that is not that of a run's file, or is of a later attempt.
  Publication(const Folder& folder, Coordinator& coordinator, const Publisher& publisher,
              std::set<std::string> names);

  const HeldFiles& held() const { return held_; }
  void Add(const v1::Piece& piece);
  // Makes the files durable, and then prunes the run's checkpoints.
  void Commit();

 private:
  void RequireCurrent(bool current) const;

  Coordinator& coordinator_;
  WorkerId worker_;
  RankId rank_;
  std::set<std::string> names_;
  std::filesystem::path run_dir_;
  HeldFiles held_;
  std::optional<Staging> staging_;
  std::optional<FileReceiver> receiver_;
};

}  // namespace ablate::server
