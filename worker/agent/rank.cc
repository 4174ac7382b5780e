#include "worker/agent/rank.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>
#include <fstream>
#include <utility>

#include "common/base/error.h"
#include "common/base/strings.h"

namespace ablate {
namespace {

// Enough for the indicators of the deepest model.
constexpr size_t kMaxEventBytes = 1 << 20;
// No less than a pipe holds, so one turn reads all that an ended process has left.
constexpr size_t kBytesInTurn = 1 << 20;
constexpr size_t kQuotedLogBytes = 300;

// Reads no more than one turn's worth, so that a flood cannot hold up the other ranks. Closes the
// pipe at its end.
std::string ReadAvailable(Descriptor& pipe) {
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (pipe && bytes.size() < kBytesInTurn) {
    const ssize_t count = read(pipe.get(), block.data(), block.size());
    if (count < 0) break;
    if (count == 0) pipe = Descriptor();
    bytes.append(block.data(), count);
  }
  return bytes;
}

Descriptor NonBlocking(Descriptor pipe) {
  if (fcntl(pipe.get(), F_SETFL, O_NONBLOCK) != 0) ThrowSystemError("set up", "a pipe");
  return pipe;
}

// The processes that the kernel has killed for a lack of memory, also at a container's limit.
int64_t MemoryKills(const std::filesystem::path& kernel_counters) {
  std::ifstream counters(kernel_counters);
  int64_t count = 0;
  for (std::string name; counters >> name >> count;) {
    if (name == "oom_kill") return count;
  }
  return 0;
}

}  // namespace

bool HasResult(const Finished& finished) {
  return finished.outcome == Outcome::kSucceeded || finished.outcome == Outcome::kDiverged;
}

void Rank::Start(Command command) {
  Pipe output = OpenPipe();
  Pipe log = OpenPipe();
  Pipe heartbeat = OpenPipe();
  command.extra = heartbeat.write_end.get();
  command.environment[kHeartbeatVariable] = std::to_string(kExtraDescriptor);
  command.out = output.write_end.get();
  command.err = log.write_end.get();
  output_ = NonBlocking(std::move(output.read_end));
  log_ = NonBlocking(std::move(log.read_end));
  heartbeat_ = NonBlocking(std::move(heartbeat.read_end));
  earlier_memory_kills_ = MemoryKills(kernel_counters_);
  process_.emplace(command);
  last_look_ = std::chrono::steady_clock::now();
}

void Rank::End(Finished finished) {
  if (HasResult(finished)) held_checkpoint_.reset();
  holds_finished_ = holds_events_;
  if (!holds_finished_) outbox_.AddEvent(Serialize(finished));
  finished_ = std::move(finished);
  heartbeat_ = Descriptor();
  output_ = Descriptor();
  log_ = Descriptor();
  Enter(RankPhase::kEnded);
}

void Rank::Stop() {
  if (!training_) return Kill();
  process_->Terminate();
  Enter(RankPhase::kStopping);
}

void Rank::Kill() {
  if (!process_) return End(finished_.value_or(Finished{.outcome = Outcome::kInterrupted}));
  process_->Kill();
  Enter(RankPhase::kKilled);
}

void Rank::Supervise(const Timeouts& timeouts, bool leads) {
  if (!process_ || phase_ != RankPhase::kRunning) return;
  verdict_ = watchdog_.Verdict(timeouts, leads);
  if (verdict_) Kill();
}

void Rank::Fail(std::string message) {
  outbox_.DropEvents();
  holds_events_ = false;
  held_checkpoint_.reset();
  finished_ = {.outcome = Outcome::kRefused, .message = std::move(message)};
  if (phase_ == RankPhase::kEnded) {
    End(*finished_);
  } else {
    Kill();
  }
}

void Rank::Collect() {
  if (!process_ || phase_ == RankPhase::kEnded) return;
  // Asked first, so that the reads cannot miss its last words.
  const std::optional<ExitStatus> status = process_->Poll();
  TakeOutput(ReadAvailable(output_));
  if (status) TakeLine(partial_line_);
  TakeLog(ReadAvailable(log_));
  TakeBeats(ReadAvailable(heartbeat_));
  if (status) End(finished_ ? *finished_ : Explain(*status));
}

std::optional<Event> Rank::HeldEvent() const {
  if (held_checkpoint_) return *held_checkpoint_;
  if (holds_finished_) return *finished_;
  return std::nullopt;
}

void Rank::Release(const Event& event, const std::optional<std::string>& failure) {
  if (const auto* checkpoint = std::get_if<Checkpointed>(&event)) {
    if (held_checkpoint_ == *checkpoint) held_checkpoint_.reset();
    if (!holds_events_) return;
    if (!failure) return outbox_.AddEvent(Serialize(event));
    return outbox_.AddLog(
        std::format("the checkpoint of step {} did not reach the coordinator: {}\n",
                    checkpoint->step, *failure));
  }
  if (!std::exchange(holds_events_, false)) return;
  End(!failure ? *finished_
               : Finished{.outcome = Outcome::kCrashed,
                          .step = finished_->step,
                          .message = "the result did not reach the coordinator: " + *failure});
}

std::vector<int> Rank::Descriptors() const {
  std::vector<int> descriptors;
  if (output_) descriptors.push_back(output_.get());
  if (log_) descriptors.push_back(log_.get());
  return descriptors;
}

std::chrono::milliseconds Rank::TimeInPhase() const {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() -
                                                       phase_start_);
}

void Rank::Enter(RankPhase phase) {
  phase_ = phase;
  phase_start_ = std::chrono::steady_clock::now();
}

void Rank::TakeOutput(std::string_view bytes) {
  partial_line_ += bytes;
  std::string_view rest = partial_line_;
  for (size_t end = 0; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1)) {
    TakeLine(rest.substr(0, end + 1));
  }
  partial_line_.erase(0, partial_line_.size() - rest.size());
  if (partial_line_.size() > kMaxEventBytes) outbox_.AddLog(std::exchange(partial_line_, {}));
}

// Libraries print on standard output too, so a line that is no event belongs to the log.
void Rank::TakeLine(std::string_view line) {
  if (finished_ || !line.starts_with('{') || line.size() > kMaxEventBytes)
    return outbox_.AddLog(line);
  Event event;
  try {
    event = ParseEvent(line);
  } catch (const Error&) {
    return outbox_.AddLog(line);
  }
  if (const auto* finished = std::get_if<Finished>(&event)) {
    finished_ = *finished;
    if (finished->outcome == Outcome::kSucceeded && !refusal_.empty())
      finished_ = {.outcome = Outcome::kRefused, .step = finished->step, .message = refusal_};
    if (phase_ == RankPhase::kRunning) Enter(RankPhase::kStopping);
    return;
  }
  if (std::holds_alternative<Started>(event)) training_ = true;
  if (const auto* progress = std::get_if<Progress>(&event)) step_ = progress->step;
  if (holds_events_ && std::holds_alternative<Checkpointed>(event)) {
    held_checkpoint_ = std::get<Checkpointed>(event);
    return;
  }
  outbox_.AddEvent(Serialize(event));
}

void Rank::TakeLog(std::string_view bytes) {
  outbox_.AddLog(bytes);
  log_end_ += bytes;
  if (log_end_.size() > kQuotedLogBytes) log_end_.erase(0, log_end_.size() - kQuotedLogBytes);
}

void Rank::TakeBeats(std::string_view beats) {
  const auto now = std::chrono::steady_clock::now();
  watchdog_.Observe(beats, std::chrono::round<std::chrono::milliseconds>(now - last_look_));
  last_look_ = now;
  const bool works = !finished_ && beats.find(kWorking) != beats.npos;
  if (works && phase_ == RankPhase::kStopping) phase_start_ = now;
}

Finished Rank::Explain(const ExitStatus& status) const {
  if (verdict_) {
    const std::string hint =
        training_ ? "" : "; if its ranks span hosts, check that those can reach each other";
    return {.outcome = Outcome::kCrashed, .step = step_, .message = *verdict_ + hint};
  }
  const bool killed_by_us = phase_ == RankPhase::kKilled && status.signal == SIGKILL;
  // The engine handles these, but not in its first moments.
  const bool asked_to_stop =
      status.signal == SIGTERM || status.signal == SIGINT || status.signal == SIGUSR1;
  Finished finished{.outcome = Outcome::kInterrupted, .step = step_};
  if (killed_by_us) {
    if (training_) finished.message = "the worker killed the engine before it had saved";
    return finished;
  }
  finished.message = "the engine " + status.Describe();
  if (asked_to_stop) return finished;

  finished.outcome = Outcome::kCrashed;
  if (status.signal == SIGKILL && MemoryKills(kernel_counters_) > earlier_memory_kills_) {
    finished.outcome = memory_kill_outcome_;
    finished.message += ", because the host's memory ran out";
  }
  if (status.signal == 0 && status.code == 0) finished.message += " but reported no result";
  if (const std::string_view last = LastLine(log_end_); !last.empty()) {
    finished.message += std::format("; its log ends: {}", last);
  }
  return finished;
}

}  // namespace ablate
