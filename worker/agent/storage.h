#pragma once

#include <chrono>
#include <filesystem>
#include <future>
#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "ablate/events.h"
#include "common/rpc/link.h"
#include "worker/agent/assignment.h"
#include "worker/agent/unreported_results.h"
#include "worker/agent/worker_folder.h"

namespace ablate {

// Where a rank's engine reads and writes.
struct RankFolders {
  std::filesystem::path dataset;
  std::filesystem::path run;
  std::vector<std::filesystem::path> evaluations;
  std::filesystem::path initial_weights;  // Empty unless the rank needs any.
  bool shared = false;  // They are the coordinator's own, so nothing has to be published.
  std::string damage;   // Why one of the assignment's evaluations is left out, if any is.
};

// A worker's access to datasets, evaluations, checkpoints and models: in the coordinator's folder
// if it shares that, and else through copies in its own. For any thread.
//
// Transfers block, and go on trying for as long as the coordinator is away. They throw Cancelled on
// request, and other errors only once a few tries have failed.
class Storage {
 public:
  // A cached dataset that no rank has used for this long goes when another one is fetched.
  static constexpr std::chrono::days kKeepUnusedDatasets{7};

  // Removes the copies of runs that an earlier worker left in `folder`, but for their results.
  Storage(Link& link, const WorkerFolder& folder);

  // Fetches what the rank needs to start. Throws BadInput if the coordinator's is damaged.
  RankFolders Prepare(const Assignment& assignment, const std::stop_token& stop);
  // Publishes the files that rank 0's Checkpointed or Finished event stands for.
  void Publish(const RankId& id, const Event& event, const std::stop_token& stop);
  // Removes the rank's copies, but for a result that was not published. No engine or transfer may
  // be using them.
  void Discard(const RankId& id);

 private:
  struct Download {
    std::shared_future<void> done;
    std::jthread thread;
  };

  std::filesystem::path RunCopy(const RankId& id) const;
  // The folder of the dataset, which may hold only as much of it as the rank needs.
  std::filesystem::path FetchText(const Assignment& assignment, const std::string& digest,
                                  const std::stop_token& stop);
  void AwaitDataset(const std::string& digest, const std::stop_token& stop);
  void RemoveUnusedDatasets();

  Link& link_;
  const WorkerIdentity identity_;
  const std::filesystem::path datasets_;
  const std::filesystem::path ranks_;
  const UnreportedResults unreported_;

  Mutex mutex_;
  std::map<RankId, std::vector<std::string>> datasets_of_ ABLATE_GUARDED_BY(mutex_);
  std::set<RankId> owing_result_ ABLATE_GUARDED_BY(mutex_);  // The coordinator lacks their records.
  // A download outlives the rank that asked for it, so that the next attempt need not start over.
  std::map<std::string, Download> downloads_ ABLATE_GUARDED_BY(mutex_);
};

}  // namespace ablate
