#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "worker/agent/assignment.h"
#include "worker/agent/background_call.h"
#include "worker/agent/coordinator_link.h"
#include "worker/agent/hardware.h"
#include "worker/agent/rank.h"
#include "worker/agent/storage.h"
#include "worker/agent/worker_folder.h"

namespace ablate {

// What all the tasks of a worker use. It outlives them.
struct Workplace {
  std::filesystem::path engine;
  Slots slots;
  bool allows_code = false;
  Timeouts timeouts;
  const WorkerFolder& folder;
  CoordinatorLink& link;
  Storage& storage;
  const Descriptor& wake;  // The eventfd of the main loop.
};

// One assignment from beginning to end: it fetches the files, runs and watches the engine,
// publishes what that saves, and reports. No method blocks on the coordinator. For the main thread
// alone.
class Task {
 public:
  Task(Assignment assignment, const Workplace& place);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  // Fetches what the engine needs, and then starts it.
  void Start();
  void Stop() { rank_.Stop(); }
  void Kill() { rank_.Kill(); }

  // Takes up whatever has happened since the last call.
  void Advance();
  // Sends the next report, if one is due.
  void Report();

  LocalRank State() const;
  const Rank& rank() const { return rank_; }
  bool is_publishing() const { return !stale_ && rank_.HeldEvent().has_value(); }
  // There is something that the coordinator does not have yet.
  bool has_news() const { return is_publishing() || (!stale_ && !rank_.outbox().empty()); }

 private:
  void Launch();
  void Publish();
  void TakeDelivery();
  void Log(std::string_view text) const;

  const Assignment assignment_;
  const Workplace& place_;
  Rank rank_;
  bool stale_ = false;
  bool end_noted_ = false;

  BackgroundCall<RankFolders> preparation_;
  std::optional<Event> published_;  // Whose files `publication_` is delivering.
  BackgroundCall<void> publication_;
  Batch batch_;  // What `report_` is delivering.
  BackgroundCall<Delivery> report_;
  std::chrono::steady_clock::time_point reported_at_;
  std::chrono::steady_clock::time_point next_report_;
  std::string last_failure_;  // Of a report, so that the log has it once.
};

}  // namespace ablate
