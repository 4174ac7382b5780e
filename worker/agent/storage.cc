#include "worker/agent/storage.h"

#include <algorithm>
#include <format>
#include <utility>
#include <vector>

#include "ablate/run_spec.h"
#include "common/core/stored_model.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/artifacts.h"
#include "common/rpc/folders.h"
#include "common/rpc/stored_dataset.h"
#include "worker/agent/log.h"
#include "worker/agent/rank.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kTransferPause{500};
constexpr std::chrono::milliseconds kCancelCheckInterval{20};
constexpr int kTries = 4;

// Calls `transfer(ConnectInfo)` until it succeeds.
template <typename Transfer>
auto Persist(Link& link, const std::stop_token& stop, Transfer transfer) {
  int failures = 0;
  do {
    try {
      return link.Use([&](const Route& route) { return transfer(route.info); });
    } catch (const Unreachable&) {
      continue;
    } catch (const StaleAttempt&) {
      throw;
    } catch (const Error&) {
      if (++failures == kTries) throw;
    }
  } while (Rest(kTransferPause, stop));
  throw Cancelled();
}

void Remove(const fs::path& folder) {
  std::error_code failure;
  fs::remove_all(folder, failure);
  if (failure) WorkerLog(std::format("cannot remove {}: {}", folder.string(), failure.message()));
}

bool IsReady(const std::shared_future<void>& future, std::chrono::milliseconds wait = {}) {
  return future.wait_for(wait) == std::future_status::ready;
}

std::vector<fs::path> EvaluationFiles(const Assignment& assignment, const fs::path& datasets) {
  std::vector<fs::path> files;
  files.reserve(assignment.evaluations.size());
  for (const std::string& digest : assignment.evaluations) {
    files.push_back(datasets / digest / kEvaluationFile);
  }
  return files;
}

// The engine says so itself if the model is gone.
void VerifyModel(const Assignment& assignment, const fs::path& run_dir) {
  if (ParseModelName(assignment.model) && fs::exists(run_dir / assignment.model)) {
    RequireIntactModel(run_dir / assignment.model);
  }
}

// Their digest, if the rank needs any. Rank 0 hands them to the others.
std::string InitialWeightsFor(const Assignment& assignment, const RunSpec& run) {
  return assignment.id.rank == 0 && assignment.evaluations.empty() ? run.model.init_from : "";
}

fs::path InitialWeightsFile(const std::string& digest, const fs::path& datasets) {
  return digest.empty() ? fs::path() : datasets / digest / kInitialWeightsFile;
}

// A damaged evaluation does not keep the others from running.
RankFolders SharedFolders(const Assignment& assignment, const std::string& weights,
                          const std::stop_token& stop) {
  RefuseDamagedDataset(assignment.dataset_dir, stop);
  VerifyModel(assignment, assignment.run_dir);
  const fs::path datasets = assignment.dataset_dir.parent_path();
  RankFolders folders{.dataset = assignment.dataset_dir,
                      .run = assignment.run_dir,
                      .initial_weights = InitialWeightsFile(weights, datasets),
                      .shared = true};
  if (!weights.empty()) RefuseDamagedDataset(datasets / weights, stop);
  for (const fs::path& file : EvaluationFiles(assignment, datasets)) {
    try {
      RefuseDamagedDataset(file.parent_path(), stop);
      folders.evaluations.push_back(file);
    } catch (const BadInput& error) {
      folders.damage = error.what();
    }
  }
  if (folders.evaluations.empty() && !folders.damage.empty()) throw BadInput(folders.damage);
  return folders;
}

}  // namespace

Storage::Storage(Link& link, const WorkerFolder& folder)
    : link_(link),
      identity_(folder.identity()),
      datasets_(folder.Copies() / "datasets"),
      ranks_(folder.Copies() / "ranks"),
      unreported_(folder.path() / kUnreportedFolder) {
  for (const std::string& rank : NamesIn(ranks_)) {
    for (const std::string& run : NamesIn(ranks_ / rank)) {
      if (IsRunId(run)) unreported_.Keep(ranks_ / rank / run);
    }
  }
  Remove(ranks_);
}

// The ranks of a gang know each other by the folder's name, which is the same everywhere.
fs::path Storage::RunCopy(const RankId& id) const {
  return ranks_ / std::format("{}-{}-{}", id.run, id.attempt, id.rank) / id.run;
}

RankFolders Storage::Prepare(const Assignment& assignment, const std::stop_token& stop) {
  const RankId& id = assignment.id;
  const RunSpec run = ParseRunSpec(assignment.spec);
  CheckRunId(id.run);
  std::vector<std::string> digests = assignment.evaluations;
  if (!run.probe) digests.push_back(run.dataset);
  const std::string weights = InitialWeightsFor(assignment, run);
  if (!weights.empty()) digests.push_back(weights);
  std::ranges::for_each(digests, CheckDigest);
  if (Persist(link_, stop, [&](const auto& info) { return FindSharedFolder(info, stop); })) {
    return SharedFolders(assignment, weights, stop);
  }
  {
    const MutexLock lock(mutex_);
    datasets_of_[id] = digests;
  }
  const fs::path dataset = run.probe ? fs::path() : FetchText(assignment, run.dataset, stop);
  for (const std::string& evaluation : assignment.evaluations) AwaitDataset(evaluation, stop);
  if (!weights.empty()) AwaitDataset(weights, stop);
  if (id.rank == 0) {
    fs::create_directories(RunCopy(id));
    Persist(link_, stop,
            [&](const ConnectInfo& info) { FetchRun(info, id.run, RunCopy(id), stop); });
    VerifyModel(assignment, RunCopy(id));
    if (assignment.evaluations.empty() && !fs::exists(RunCopy(id) / kRecordFile)) {
      const MutexLock lock(mutex_);
      owing_result_.insert(id);
    }
    unreported_.HandTo(RunCopy(id), id.attempt);
  }
  return {dataset, RunCopy(id), EvaluationFiles(assignment, datasets_),
          InitialWeightsFile(weights, datasets_)};
}

fs::path Storage::FetchText(const Assignment& assignment, const std::string& digest,
                            const std::stop_token& stop) {
  if (assignment.evaluations.empty() || IsWholeDataset(datasets_ / digest)) {
    AwaitDataset(digest, stop);
    return datasets_ / digest;
  }
  fs::path dir = RunCopy(assignment.id).parent_path();
  fs::create_directories(dir);
  Persist(link_, stop,
          [&](const ConnectInfo& info) { FetchValidationShard(info, digest, dir, stop); });
  return dir;
}

void Storage::AwaitDataset(const std::string& digest, const std::stop_token& stop) {
  if (IsIntactDataset(datasets_ / digest, stop)) return;
  std::shared_future<void> done;
  {
    const MutexLock lock(mutex_);
    std::erase_if(downloads_, [](const auto& entry) { return IsReady(entry.second.done); });
    if (!downloads_.contains(digest)) {
      std::packaged_task<void(std::stop_token)> fetch([this, digest](const std::stop_token& quit) {
        RemoveUnusedDatasets();
        if (IsIntactDataset(datasets_ / digest, quit)) return;  // Another has just fetched it.
        WorkerLog("fetching dataset " + digest);
        Persist(link_, quit,
                [&](const ConnectInfo& info) { FetchDataset(info, digest, datasets_, quit); });
      });
      Download& download = downloads_[digest];
      download.done = fetch.get_future();
      download.thread = std::jthread(std::move(fetch));
    }
    done = downloads_[digest].done;
  }
  while (!IsReady(done, kCancelCheckInterval)) {
    if (stop.stop_requested()) throw Cancelled();
  }
  done.get();
}

void Storage::RemoveUnusedDatasets() {
  fs::create_directories(datasets_);
  std::vector<fs::path> doomed;
  {
    const MutexLock lock(mutex_);
    const auto oldest = fs::file_time_type::clock::now() - kKeepUnusedDatasets;
    for (const fs::directory_entry& dataset : fs::directory_iterator(datasets_)) {
      const std::string name = dataset.path().filename();
      const auto uses = [&](const auto& entry) {
        return std::ranges::count(entry.second, name) > 0;
      };
      if (!IsDigest(name) || std::ranges::any_of(datasets_of_, uses)) continue;
      if (dataset.last_write_time() > oldest) continue;
      // Moved first, so that a part of a dataset is never taken for the whole.
      fs::create_directories(ranks_);
      fs::rename(dataset.path(), doomed.emplace_back(ranks_ / name));
    }
  }
  std::ranges::for_each(doomed, Remove);
}

void Storage::Publish(const RankId& id, const Event& event, const std::stop_token& stop) {
  const Publisher publisher{identity_.id, identity_.incarnation, id.run, id.attempt};
  const auto* finished = std::get_if<Finished>(&event);
  if (finished == nullptr) {
    const std::optional<int64_t> step = Persist(link_, stop, [&](const ConnectInfo& info) {
      return PublishCheckpoint(info, publisher, RunCopy(id), stop);
    });
    if (!step) throw Error("the engine no longer keeps it");
  } else if (HasResult(*finished)) {
    Persist(link_, stop, [&](const ConnectInfo& info) {
      PublishResult(info, publisher, RunCopy(id), finished->model_dir, stop);
    });
    const MutexLock lock(mutex_);
    owing_result_.erase(id);
  }
}

void Storage::Discard(const RankId& id) {
  {
    const MutexLock lock(mutex_);
    const auto used = datasets_of_.extract(id);
    if (!used) return;
    if (owing_result_.erase(id) > 0) unreported_.Keep(RunCopy(id));
    std::error_code absent;
    for (const std::string& digest : used.mapped()) {
      fs::last_write_time(datasets_ / digest, fs::file_time_type::clock::now(), absent);
    }
  }
  Remove(RunCopy(id).parent_path());
}

}  // namespace ablate
