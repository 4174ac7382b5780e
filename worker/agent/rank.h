#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/events.h"
#include "common/base/files.h"
#include "common/base/process.h"
#include "worker/agent/outbox.h"
#include "worker/agent/reconcile.h"
#include "worker/agent/watchdog.h"

namespace ablate {

// Whether the run is over, and has left a record.
bool HasResult(const Finished& finished);

// One engine process and what it says. Whatever the process does, the outbox gets valid events that
// end with exactly one Finished, and gets that only when the process is gone and its slot is free.
class Rank {
 public:
  // From `kernel_counters` it learns whether a SIGKILL came for a lack of memory.
  explicit Rank(std::filesystem::path kernel_counters = "/proc/vmstat")
      : kernel_counters_(std::move(kernel_counters)) {}

  // Throws Error if the program cannot be run. The command's own streams are not used.
  void Start(Command command);
  // For a rank that evaluates. A lack of memory would fail its run at once, whereas after a crash
  // the other evaluations get their turn.
  void TakeMemoryKillForCrash() { memory_kill_outcome_ = Outcome::kCrashed; }
  // Ends a rank that has no process.
  void End(Finished finished);

  // These count as interruptions, unless the engine still reports another outcome. A rank that has
  // not begun to train has nothing to save, and may be waiting for peers, so Stop kills it.
  void Stop();
  void Kill();
  // Kills it, as a crash, if its heartbeat shows that it is frozen or hangs. See Watchdog::Verdict.
  void Supervise(const Timeouts& timeouts, bool leads);
  // If the engine succeeds, the rank is refused for this reason all the same. Empty for none.
  void RefuseAfterSuccess(std::string message) { refusal_ = std::move(message); }
  // Ends it as refused, in place of all the events that it has yet to deliver.
  void Fail(std::string message);

  // Reads what the process has written and notices its end. Never blocks.
  void Collect();
  // Those that become readable when there is something to collect.
  std::vector<int> Descriptors() const;

  // From now on, Checkpointed and Finished stay out of the outbox until they are released, so that
  // their files can go first. Other events overtake them.
  void HoldEventsWithFiles() { holds_events_ = true; }
  // The one to release next. A newer checkpoint replaces an older one, and a result replaces both.
  std::optional<Event> HeldEvent() const;
  // Takes what HeldEvent returned, with the reason if its files could not be delivered. Then a
  // checkpoint goes unreported, and a result becomes a crash.
  void Release(const Event& event, const std::optional<std::string>& failure);

  RankPhase phase() const { return phase_; }
  // For a rank that is stopping, since it last finished a piece of work.
  std::chrono::milliseconds TimeInPhase() const;
  // Set once the phase is kEnded.
  const std::optional<Finished>& finished() const { return finished_; }
  Outbox& outbox() { return outbox_; }
  const Outbox& outbox() const { return outbox_; }

 private:
  void Enter(RankPhase phase);
  void TakeOutput(std::string_view bytes);
  void TakeLine(std::string_view line);
  void TakeLog(std::string_view bytes);
  void TakeBeats(std::string_view beats);
  Finished Explain(const ExitStatus& status) const;

  std::filesystem::path kernel_counters_;
  int64_t earlier_memory_kills_ = 0;
  Outcome memory_kill_outcome_ = Outcome::kOutOfMemory;
  std::optional<ChildProcess> process_;
  Descriptor output_;
  Descriptor log_;
  Descriptor heartbeat_;
  Watchdog watchdog_;
  std::chrono::steady_clock::time_point last_look_;
  std::optional<std::string> verdict_;  // Why the watchdog had it killed.
  std::string refusal_;
  RankPhase phase_ = RankPhase::kRunning;
  std::chrono::steady_clock::time_point phase_start_ = std::chrono::steady_clock::now();
  std::string partial_line_;
  std::string log_end_;  // Of standard error.
  bool training_ = false;
  int64_t step_ = 0;
  std::optional<Finished> finished_;
  bool holds_events_ = false;
  std::optional<Checkpointed> held_checkpoint_;
  bool holds_finished_ = false;
  Outbox outbox_;
};

}  // namespace ablate
