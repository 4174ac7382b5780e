#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/access/local_worker.h"
#include "common/base/files.h"
#include "common/base/process.h"
#include "worker/agent/stop_signals.h"

namespace ablate {

// `ablate server` and `ablate worker` as children of this process, with their messages in
// DIR/server.log and DIR/worker.log. They are killed with this object or this process.
class LocalService {
 public:
  // Returns once the coordinator accepts calls. It starts the runs of `sweep` alone, and serves
  // metrics at `metrics` unless that is empty. Throws BadInput if the folder is in use.
  LocalService(std::filesystem::path dir, const std::string& sweep, const std::string& metrics);
  LocalService(const LocalService&) = delete;
  LocalService& operator=(const LocalService&) = delete;
  // Removes the files with its addresses, which would lead nowhere.
  ~LocalService();

  std::filesystem::path connect_file() const;

  void StartWorker(const LocalWorker& worker);

  // Throws Error with the cause if either process has ended.
  void CheckHealth();

  // Has the runs save and both processes exit, and kills them if `signals` asks for haste.
  // Returns whether the worker left in good order.
  bool Stop(StopSignals& signals);

 private:
  // One of the two processes.
  class Part {
   public:
    Part(const std::filesystem::path& dir, const std::string& command,
         const std::vector<std::string>& options,
         const std::map<std::string, std::string>& environment = {});

    void CheckHealth();
    bool Stop(StopSignals& signals, std::optional<std::chrono::seconds> patience = {});

   private:
    std::string command_;
    std::filesystem::path log_;
    uint64_t log_start_ = 0;  // What comes before is from earlier runs.
    std::optional<ChildProcess> process_;
  };

  std::filesystem::path dir_;
  Descriptor lock_;
  std::optional<Part> server_;
  std::optional<Part> worker_;
};

}  // namespace ablate
