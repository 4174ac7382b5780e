#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "common/rpc/channel.h"
#include "common/rpc/file_stream.h"
#include "common/rpc/garbage.h"

// Moves datasets, checkpoints and models between this machine and the coordinator's folder.
//
// Each function blocks, may be called from any thread, and uses a connection of its own, so that it
// holds up no other call. A file appears whole or not at all, and one that the other side has is
// not sent, so after any failure the same call may simply be made again. They throw Cancelled soon
// after a request to stop, Unreachable within half a minute of losing the coordinator, and
// otherwise as CheckCall does.
namespace ablate {

// Rank 0 of an attempt, and the worker that runs it.
struct Publisher {
  std::string worker;
  std::string incarnation;
  std::string run;
  int attempt = 0;
};

// Locks the file, which it creates. The kernel drops the lock when its holder dies.
Descriptor WaitForLock(const std::filesystem::path& path, const std::stop_token& stop);

// The coordinator's folder, if this process sees that very folder at the same path and may write to
// it. An assignment's paths can then be used as they are, and nothing need be fetched or published.
std::optional<std::filesystem::path> FindSharedFolder(const ConnectInfo& info,
                                                      const std::stop_token& stop);

// Returns `cache`/DIGEST, and makes no call if that is intact. Of several threads or processes that
// want one dataset, one fetches it and the others wait.
std::filesystem::path FetchDataset(const ConnectInfo& info, const std::string& digest,
                                   const std::filesystem::path& cache, const std::stop_token& stop);

// Puts a dataset's validation shard alone into `dir`, which must exist.
void FetchValidationShard(const ConnectInfo& info, const std::string& digest,
                          const std::filesystem::path& dir, const std::stop_token& stop);

// Likewise for the two files of its tokenizer, which any reader may have.
void FetchTokenizer(const ConnectInfo& info, const std::string& digest,
                    const std::filesystem::path& dir);

// Makes `run_dir` hold what the coordinator has of the run, and nothing else: its checkpoints, or
// its record and model. No engine or other transfer may be using the folder.
void FetchRun(const ConnectInfo& info, const std::string& run, const std::filesystem::path& run_dir,
              const std::stop_token& stop);

// Publishes the newest checkpoint in `run_dir` and returns its step, or nothing if there is none.
// The engine may go on saving and pruning meanwhile. Throws StaleAttempt.
std::optional<int64_t> PublishCheckpoint(const ConnectInfo& info, const Publisher& publisher,
                                         const std::filesystem::path& run_dir,
                                         const std::stop_token& stop);

// Publishes the record and the model folder that Finished::model_dir names, which is empty for a
// run that diverged. The coordinator then drops the run's checkpoints. Call it before Finished is
// reported, since that ends the attempt. Throws StaleAttempt.
void PublishResult(const ConnectInfo& info, const Publisher& publisher,
                   const std::filesystem::path& run_dir, const std::string& model_dir,
                   const std::stop_token& stop);

// For clients: the files of a run's model folder, by their own names; those of a backup;
// and `ablate gc`.
void FetchModel(const ConnectInfo& info, const std::string& run, const std::string& model,
                const PieceSink& sink);
void FetchBackup(const ConnectInfo& info, const PieceSink& sink);
Garbage RequestGarbageCollection(const ConnectInfo& info, const GarbageRequest& request);

}  // namespace ablate
