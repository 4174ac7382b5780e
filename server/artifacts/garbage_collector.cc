#include "server/artifacts/garbage_collector.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/rpc/artifact_names.h"
#include "common/rpc/folders.h"
#include "server/artifacts/backup.h"
#include "server/artifacts/own_files.h"
#include "server/coordinator/log.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartial = "partial";
constexpr const char* kLeftover = "leftover";
constexpr const char* kDataset = "dataset";
constexpr const char* kEvaluation = "evaluation";
constexpr const char* kInitialWeights = "initial_weights";
constexpr const char* kDroppedRun = "dropped_run";
constexpr const char* kDroppedResult = "dropped_result";

bool IsPartial(std::string_view name) { return IsStagingName(name) || FinalNameOf(name) != name; }

// Links are not followed, and what vanishes meanwhile counts as nothing.
int64_t SizeOf(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  int64_t bytes = 0;
  if (fs::is_directory(status)) {
    for (const std::string& name : NamesIn(path)) bytes += SizeOf(path / name);
  } else if (fs::is_regular_file(status)) {
    bytes = static_cast<int64_t>(fs::file_size(path, error));
  }
  return error ? 0 : bytes;
}

bool HoldsFiles(const fs::path& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (!fs::is_directory(status)) return fs::exists(status);
  return std::ranges::any_of(NamesIn(path),
                             [&](const std::string& name) { return HoldsFiles(path / name); });
}

class Collector {
 public:
  Collector(const Folder& folder, Coordinator& coordinator, const GarbageRequest& request)
      : folder_(folder), coordinator_(coordinator), request_(request) {}

  Garbage Run(Datasets& datasets) {
    // Files are listed before the coordinator is asked: if a run has no attempt then, nothing in
    // the list is being written, whatever starts later.
    ListRunFolders();
    std::vector<KnownRun> runs;
    datasets.WhileUnchanged([&](const std::set<std::string>& busy) {
      coordinator_.Read([&](const CommittedState& state) { runs = state.store.ListRuns(); });
      CollectDatasets(runs, busy);
      CollectUnknownRuns(runs);
    });
    CollectKnownRuns(runs);

    for (const Doomed& doomed : doomed_) {
      GarbageItem item{ValidUtf8(doomed.path.lexically_relative(folder_.path()).native()),
                       doomed.kind};
      for (const fs::path& file : doomed.files) item.bytes += SizeOf(file);
      garbage_.items.push_back(item);
      if (request_.dry_run) continue;
      for (const fs::path& file : doomed.files) fs::remove_all(file);
      if (doomed.aside.empty()) {
        RemoveEmptyFolders(doomed.files, doomed.path);
      } else {
        fs::remove(doomed.aside);
      }
    }
    std::ranges::sort(garbage_.items, {}, &GarbageItem::path);
    return garbage_;
  }

 private:
  struct Doomed {
    fs::path path;
    const char* kind;
    std::vector<fs::path> files;  // Those of ablate's own, where they are now.
    fs::path aside;               // The folder that they have been moved to, if any.
  };

  // False if all that is there is someone else's.
  bool Doom(const fs::path& path, const char* kind) {
    std::vector<fs::path> files = OwnFilesAt(folder_.path(), path);
    if (files.empty() && HoldsFiles(path)) return false;
    doomed_.push_back({path, kind, std::move(files)});
    return true;
  }

  // For a name that may be needed again: renames free it at once, however large its files are.
  void MoveAside(const fs::path& path, const char* kind) {
    if (!Doom(path, kind) || request_.dry_run) return;
    Doomed& doomed = doomed_.back();
    const std::vector<fs::path> files = std::exchange(doomed.files, {});
    doomed.aside = NewPartialPath(path.parent_path());
    for (const fs::path& file : files) {
      fs::create_directory(doomed.aside);
      doomed.files.push_back(doomed.aside / std::to_string(doomed.files.size()));
      fs::rename(file, doomed.files.back());
    }
    RemoveEmptyFolders(files, path);
  }

  void ListRunFolders() {
    for (const std::string& run : NamesIn(folder_.path() / kRunsFolder)) {
      const fs::path dir = folder_.run(run);
      if (IsStagingName(run)) Doom(dir, kPartial);
      if (!IsRunId(run) || !fs::is_directory(fs::symlink_status(dir))) continue;
      std::vector<std::string>& names = listed_[run] = NamesIn(dir);
      for (const std::string& name : NamesIn(dir, kCheckpointsFolder)) names.push_back(name);
    }
  }

  void CollectDatasets(const std::vector<KnownRun>& runs, std::set<std::string> needed) {
    for (const KnownRun& run : runs) {
      if (run.wanted || run.live) needed.insert({run.dataset, run.initial_weights});
    }
    Database database(folder_.path() / kDatabaseFile, Database::Access::kRead);
    for (std::string& digest : NeededEvaluations(database)) needed.insert(std::move(digest));
    for (const std::string& name : NamesIn(folder_.datasets())) {
      if (!IsDigest(name) || needed.contains(name)) continue;
      const fs::path dir = folder_.datasets() / name;
      // Other programs name folders by digests too, and have a tokenizer.json in them.
      const DatasetKind kind = KindOfDataset(dir);
      if (kind != DatasetKind::kShards) {
        MoveAside(dir, kind == DatasetKind::kEvaluation ? kEvaluation : kInitialWeights);
      } else if (fs::exists(dir / kTrainShard)) {
        MoveAside(dir, kDataset);
      }
    }
  }

  // A stale engine on shared storage can leave these, and so can a database put back from a copy.
  void CollectUnknownRuns(const std::vector<KnownRun>& runs) {
    std::set<std::string_view> known;
    for (const KnownRun& run : runs) known.insert(run.id);
    for (const auto& [run, names] : listed_) {
      if (known.contains(run)) continue;
      const bool finished = HasRecord(run);
      if (finished && !request_.results) {
        Spare(run);
      } else {
        MoveAside(folder_.run(run), finished ? kDroppedResult : kDroppedRun);
      }
    }
  }

  void CollectKnownRuns(const std::vector<KnownRun>& runs) {
    std::map<std::string, const char*> dropped;
    for (const KnownRun& run : runs) {
      if (run.live) continue;
      const bool finished = run.has_result || (listed_.contains(run.id) && HasRecord(run.id));
      if (run.wanted || (finished && !request_.results)) {
        CollectLeftovers(run);
        if (!run.wanted) Spare(run.id);
      } else if (finished || listed_.contains(run.id)) {
        dropped[run.id] = finished ? kDroppedResult : kDroppedRun;
      }
    }

    const auto discard = [&](const std::string& run) {
      MoveAside(folder_.run(run), dropped.at(run));
    };
    std::vector<std::string> ids;
    ids.reserve(dropped.size());
    for (const auto& [run, kind] : dropped) ids.push_back(run);
    if (request_.dry_run) {
      std::ranges::for_each(ids, discard);
    } else if (!ids.empty()) {
      coordinator_.Forget(ids, discard);  // It passes over those that are wanted again.
    }
  }

  void CollectLeftovers(const KnownRun& run) {
    const auto listed = listed_.find(run.id);
    if (listed == listed_.end()) return;
    for (const std::string& name : listed->second) {
      // With a record, the next attempt will report the model without training.
      const bool unused_model =
          ParseModelName(name) && (run.has_result ? name != run.model : !HasRecord(run.id));
      if (IsPartial(name)) {
        Doom(folder_.run(run.id) / name, kPartial);
      } else if (unused_model || (run.has_result && ParseCheckpointName(name))) {
        Doom(folder_.run(run.id) / name, kLeftover);
      }
    }
  }

  void Spare(const std::string& run) {
    ++garbage_.spared_runs;
    garbage_.spared_bytes += SizeOf(folder_.run(run));
  }

  bool HasRecord(const std::string& run) const {
    return fs::exists(folder_.run(run) / kRecordFile);
  }

  const Folder& folder_;
  Coordinator& coordinator_;
  const GarbageRequest& request_;
  std::map<std::string, std::vector<std::string>> listed_;  // What each run's folder held.
  std::vector<Doomed> doomed_;
  Garbage garbage_;
};

}  // namespace

Garbage CollectGarbage(const Folder& folder, Coordinator& coordinator, Datasets& datasets,
                       const GarbageRequest& request) {
  const Descriptor lock = request.dry_run ? Descriptor() : LockOutBackups(folder.path());
  Garbage garbage = Collector(folder, coordinator, request).Run(datasets);
  if (!request.dry_run) {
    for (const GarbageItem& item : garbage.items) {
      Log(std::format("gc removed {} ({}, {} bytes)", item.path, item.kind, item.bytes));
    }
  }
  return garbage;
}

}  // namespace ablate::server
