#include <algorithm>
#include <format>
#include <iostream>
#include <limits>
#include <thread>
#include <utility>

#include "client/access/names.h"
#include "client/access/outage.h"
#include "client/access/run_log.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/rpc/status.h"

namespace ablate {
namespace {

constexpr auto kFollowInterval = std::chrono::milliseconds(250);

// Prints a run's log as text, a stretch at a time.
class Transcript {
 public:
  Transcript(std::string run, std::optional<int64_t> rank) : run_(std::move(run)), rank_(rank) {}

  // Prints what is new, and returns whether an attempt is still running. If a read throws, the
  // next call goes on from the same place.
  bool CatchUp(const Reader& read) {
    for (const AttemptRecord& attempt : ReadAttempts(read, run_, next_attempt_)) {
      if (!cursor_) Begin(attempt);
      for (const auto& [rank, text] : cursor_->ReadNew(read)) {
        if (attempt.ranks > 1 && std::exchange(shown_rank_, rank) != rank) {
          Heading(std::format("rank {}", rank));
        }
        std::cout << Printable(text, "\n\t");
        in_line_ = !text.ends_with('\n');
      }
      if (attempt.outcome.empty()) return true;
      End(attempt);
    }
    return false;
  }

  void EndLine() {
    if (std::exchange(in_line_, false)) std::cout << '\n';
  }

 private:
  void Begin(const AttemptRecord& attempt) {
    const std::string gang = std::format(": {} ranks, the first", attempt.ranks);
    Heading(std::format("attempt {}{} on {}", attempt.number, attempt.ranks > 1 ? gang : "",
                        Printable(attempt.worker)));
    cursor_.emplace(run_, attempt.number, rank_);
    shown_rank_.reset();
  }

  void End(const AttemptRecord& attempt) {
    Heading(std::format("attempt {} ended: {}{}{}", attempt.number, attempt.outcome,
                        attempt.message.empty() ? "" : ": ", attempt.message));
    cursor_.reset();
    next_attempt_ = attempt.number + 1;
  }

  void Heading(const std::string& text) {
    EndLine();
    std::cout << "--- " << Printable(text, "\n\t") << '\n';
  }

  std::string run_;
  std::optional<int64_t> rank_;
  int64_t next_attempt_ = 0;         // The first whose end has not been printed.
  std::optional<LogCursor> cursor_;  // In that attempt, once its heading is printed.
  std::optional<int64_t> shown_rank_;
  bool in_line_ = false;
};

void Follow(const Reader& read, const std::string& run, Transcript& transcript) {
  Outage outage;
  std::optional<std::string> told;
  for (;; std::this_thread::sleep_for(kFollowInterval)) {
    std::string state;
    bool running = false;  // Which a cancelled run's last attempt is while it saves.
    const bool answered = outage.Try([&] {
      state = StateOfRun(read, run);  // First, so that no output up to this state is missed.
      running = transcript.CatchUp(read) || state == "running";
    });
    std::cout.flush();
    if (running) told.reset();
    if (running || !answered || std::exchange(told, state) == state) continue;
    const bool ended = state.empty() || HasEnded(state);
    Note(std::format("Run {} {}{}.", run, StatePhrase(state), ended ? "" : "; waiting for it"));
    if (ended) return;
  }
}

Table ToTable(const Reader& read, const std::string& run,
              const std::vector<AttemptRecord>& attempts, std::optional<int64_t> only_rank) {
  Table table = {.columns = {"attempt", "rank", "worker", "outcome", "message", "text"}};
  for (const AttemptRecord& attempt : attempts) {
    std::map<int64_t, std::string> texts = LogCursor(run, attempt.number, only_rank).ReadNew(read);
    for (int64_t rank = 0; rank < attempt.ranks; ++rank) {
      if (only_rank.value_or(rank) != rank) continue;
      table.rows.push_back({attempt.number, rank, attempt.worker, TextOrNull(attempt.outcome),
                            TextOrNull(attempt.message), std::move(texts[rank])});
    }
  }
  return table;
}

void RequireRank(const std::string& run, const std::vector<AttemptRecord>& attempts, int64_t rank) {
  if (attempts.empty()) return;
  const int64_t ranks = std::ranges::max(attempts, {}, &AttemptRecord::ranks).ranks;
  if (rank < ranks) return;
  throw BadInput(std::format("run {} has {}, numbered from 0, so there is no rank {}", run,
                             Counted(ranks, "rank"), rank));
}

constexpr CommandHelp kLogsHelp = {
    "logs", "Show what a run has printed",
    R"(Every rank of every attempt, oldest first, with how the attempt ended. --follow
goes on through later attempts and restarts of the coordinator.)",
    R"(  ablate logs 3f9a
  ablate logs 3f9a --follow --rank 1)"};

void LogsCommand(Arguments& arguments) {
  std::string prefix;
  bool follow = false;
  int only_rank = -1;
  Source source;
  Format format = Format::kTable;
  arguments.Add(RunName(), prefix);
  arguments.AddSwitch("-f,--follow", "Prints new output until the run has ended", follow);
  arguments.AddNumber({"--rank", "N", "Only this rank; the first is 0"}, only_rank, 0,
                      std::numeric_limits<int>::max());
  AddSource(arguments, source);
  AddFormat(arguments, format);
  arguments.Parse();

  if (follow && format != Format::kTable) {
    throw BadInput("--follow prints plain text; leave out --format");
  }
  const Reader read = OpenReader(source);
  const std::string run = ResolveRun(read, prefix);
  const std::vector<AttemptRecord> attempts = ReadAttempts(read, run);
  const auto rank = only_rank < 0 ? std::nullopt : std::optional<int64_t>(only_rank);
  if (rank) RequireRank(run, attempts, *rank);

  Transcript transcript(run, rank);
  if (follow) return Follow(read, run, transcript);
  if (attempts.empty()) Note(std::format("Run {} has not started, so it has no log.", run));
  if (format == Format::kTable) {
    transcript.CatchUp(read);
    transcript.EndLine();
  } else {
    Print(ToTable(read, run, attempts, rank), format, std::cout);
  }
}

const Subcommand kLogsCommand(Group::kRuns, 3, kLogsHelp, LogsCommand);

}  // namespace
}  // namespace ablate
