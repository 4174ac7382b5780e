#include "server/artifacts/publication.h"

#include <format>
#include <ranges>
#include <utility>
#include <vector>

#include "common/rpc/artifact_names.h"
#include "server/security/tokens.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

// The older one is for when the newer turns out to be damaged.
constexpr int kKeptCheckpoints = 2;
constexpr size_t kMaxFiles = 256;
// Asking takes a turn of the coordinator, and only spares a stale worker the rest of its upload.
constexpr int64_t kBytesBetweenChecks = 16 << 20;

}  // namespace

Marker::Marker(const Folder& folder) : path_(folder.path() / kScratchFolder / NewToken()) {
  const std::string content = NewToken();
  digest_ = DigestOf(content);
  fs::create_directories(path_.parent_path());
  WriteFileAtomically(path_, content);
}

bool Marker::IsOne(const fs::path& path) {
  const std::string name = path.filename();
  std::error_code no_file;
  return IsDigest(name) && fs::file_size(path, no_file) == name.size() && IsDigest(ReadFile(path));
}

Marker::~Marker() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

Publication::Publication(const Folder& folder, Coordinator& coordinator, const Publisher& publisher,
                         std::set<std::string> names)
    : coordinator_(coordinator),
      worker_{.name = publisher.worker, .incarnation = publisher.incarnation},
      rank_{publisher.run, publisher.attempt, 0},
      names_(std::move(names)),
      run_dir_(folder.run(publisher.run)) {
  CheckRunId(rank_.run);
  if (names_.empty() || names_.size() > kMaxFiles) {
    throw BadInput(std::format("offer from 1 to {} files", kMaxFiles));
  }
  for (const std::string& name : names_) {
    const std::optional<int64_t> attempt = AttemptOfRunFile(name);
    if (!attempt || *attempt > rank_.attempt) {
      throw BadInput("an attempt can only publish its checkpoints, its model and its record");
    }
  }
  RequireCurrent(coordinator_.IsCurrent(worker_, rank_));

  for (const std::string& name : names_) {
    if (const auto file = OpenIfPresent(run_dir_, name)) held_[name] = DigestOfOpenFile(*file);
  }
  staging_.emplace(run_dir_);
  receiver_.emplace(
      staging_->path(),
      [this](std::string_view name) { return names_.contains(std::string(name)); }, held_);
}

void Publication::Add(const v1::Piece& piece) {
  const int64_t before = receiver_->bytes();
  receiver_->Add(piece);
  if (receiver_->bytes() / kBytesBetweenChecks != before / kBytesBetweenChecks) {
    RequireCurrent(coordinator_.IsCurrent(worker_, rank_));
  }
}

void Publication::Commit() {
  if (receiver_->Finish() != names_) throw BadInput("not all the files of the offer were sent");
  RequireCurrent(
      coordinator_.WhileCurrent(worker_, rank_, [&] { MoveIntoRun(staging_->path(), run_dir_); }));

  const fs::path runs = run_dir_.parent_path();
  std::set<fs::path> changed = {runs.parent_path(), runs, run_dir_};
  for (const std::string& name : names_) changed.insert((run_dir_ / name).parent_path());
  for (const fs::path& dir : changed) SyncDirectory(dir);

  const int kept = names_.contains(std::string(kRecordFile)) ? 0 : kKeptCheckpoints;
  for (const std::string& name : CheckpointsIn(run_dir_) | std::views::drop(kept)) {
    fs::remove(run_dir_ / name);
  }
}

void Publication::RequireCurrent(bool current) const {
  if (current) return;
  throw StaleAttempt(
      std::format("attempt {} of run {} has ended, or its rank 0 is another worker's",
                  rank_.attempt, rank_.run));
}

}  // namespace ablate::server
