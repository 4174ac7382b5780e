#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ablate/events.h"
#include "server/scheduler/model.h"

// What goes into the scheduler, and what comes out.
namespace ablate::server {

// Every input is safe to repeat, and one from a rank that is no longer current changes nothing.

// Defines the sweep of this name anew, with nothing paused or cancelled. No run may appear twice.
struct SweepSubmitted {
  struct Wanted {
    std::string id;
    int64_t steps = 0;
    Execution execution;
    Suite evaluations;
    bool needs_code = false;
    std::string arm;
  };
  std::string name;
  std::vector<Wanted> runs;
  int priority = 0;
};

// Appends runs that the sweep does not have yet, so this one input is not safe to repeat. If the
// sweep is cancelled, nothing changes. The runs of a paused arm wait for it, and those of a
// cancelled one are listed but not wanted.
struct SweepExtended {
  std::string name;
  std::vector<SweepSubmitted::Wanted> runs;
};

// Drops all its runs, as a new definition without them would.
struct RemoveSweep {
  std::string name;
};

// Only failed runs are retried, and of those none that only cancelled sweeps have, or no sweep.
enum class Steering { kCancel, kPause, kResume, kRetry };

// Cancelling and pausing leave alone the runs that another sweep is waiting for.
struct SteerSweep {
  Steering action = Steering::kPause;
  std::string name;
  std::string arm;  // Empty for all. What is cancelled stays so until the sweep is submitted again.
};

struct SteerRun {
  Steering action = Steering::kPause;
  std::string id;
};

// Passes over the runs that have an attempt, or that a sweep has, even a cancelled one.
struct ForgetRuns {
  std::vector<std::string> ids;
};

// The names are from Scheduler::WorkersAt. Undoing also clears all that speaks against their slots.
struct DrainWorkers {
  std::vector<std::string> names;
  bool undo = false;
};

struct WorkerPolled {
  WorkerId worker;
  Offer offer;
  Condition condition;
};

struct WorkerLeft {
  WorkerId worker;
};

// Rank 0 has reported a Rendezvous event.
struct RankListening {
  RankId id;
  int port = 0;
};

// Only rank 0's counts.
struct RankAdvanced {
  RankId id;
  int64_t step = 0;
  int64_t saved_step = 0;
};

struct RankEvaluated {
  RankId id;
  Evaluated report;
};

struct RankFinished {
  RankId id;
  Finished report;
  int64_t micro_batch = 0;  // What it used, which is halved if memory ran out.
};

// Leases, back-offs and waits for a gang's cause of failure end on this input alone.
struct TimePassed {};

using Input = std::variant<SweepSubmitted, SweepExtended, RemoveSweep, SteerSweep, SteerRun,
                           ForgetRuns, DrainWorkers, WorkerPolled, WorkerLeft, RankListening,
                           RankAdvanced, RankEvaluated, RankFinished, TimePassed>;

// An input's effects are stored together, and only then acted on.

// Of a SweepExtended too.
struct SweepDefined {
  int64_t reused = 0;
  int64_t added = 0;
  int64_t dropped = 0;
  int64_t in_reserve = 0;  // The ledger fills this in; the scheduler knows nothing of such runs.
};

struct SweepRemoved {
  std::string name;
};

struct SweepSteered {
  std::string name;
  std::string arm;  // If empty, all arms are as paused as the sweep.
  Hold hold;
};

// All that is stored about the run is to be deleted.
struct RunForgotten {
  std::string id;
  RunState state = RunState::kCancelled;
};

// One input may change a run several times, such as from paused to queued to running.
struct RunChanged {
  Run run;
  RunState before = RunState::kQueued;
};

struct AttemptStarted {
  std::string run;
  Attempt attempt;
};

struct AttemptEnded {
  std::string run;
  int number = 0;
  std::string outcome;  // An OutcomeName, or "lost".
  std::string message;
  int rank = 0;  // The one that decided the outcome, whose log tells more.
};

// Happens at most once for a run.
struct ResultReached {
  std::string run;
  Finished report;
};

// Happens at most once for a run and an evaluation, and only after the run's result.
struct RunEvaluated {
  std::string run;
  int attempt = 0;
  Evaluated report;
};

struct AssignmentsChanged {
  std::string worker;
};

struct OfferChanged {
  std::string worker;
  Offer offer;
};

struct WorkerGone {
  std::string worker;
  std::string cause;
};

// Stored, for Snapshot::drained.
struct WorkerDrained {
  std::string worker;
  bool drained = false;
};

// Only news: a restarted coordinator gives every site a new chance.
struct SiteSetAside {
  Site site;
  bool set_aside = false;  // Or else it is back in service.
  std::string news;
};

using Effect =
    std::variant<SweepDefined, SweepRemoved, SweepSteered, RunChanged, RunForgotten, AttemptStarted,
                 AttemptEnded, ResultReached, RunEvaluated, AssignmentsChanged, OfferChanged,
                 WorkerGone, WorkerDrained, SiteSetAside>;
using Effects = std::vector<Effect>;

}  // namespace ablate::server
