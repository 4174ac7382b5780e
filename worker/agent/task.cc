#include "worker/agent/task.h"

#include <format>
#include <utility>

#include "ablate/run_spec.h"
#include "common/base/error.h"
#include "common/rpc/artifacts.h"
#include "common/rpc/channel.h"
#include "worker/agent/engine_command.h"
#include "worker/agent/log.h"

namespace ablate {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kReportRetryPause{300};

// The coordinator sends no such run, but whose code runs on this host is not for it to decide.
void RefuseCode(const Assignment& assignment) {
  if (!ParseRunSpec(assignment.spec).model.has_python()) return;
  throw BadInput("the run brings Python code, and this worker was started without --allow-code");
}

}  // namespace

Task::Task(Assignment assignment, const Workplace& place)
    : assignment_(std::move(assignment)), place_(place) {}

Task::~Task() {
  preparation_.Abandon();
  publication_.Abandon();
  place_.storage.Discard(assignment_.id);
}

void Task::Start() {
  preparation_.Start(
      [this](const std::stop_token& stop) {
        if (!place_.allows_code) RefuseCode(assignment_);
        return place_.storage.Prepare(assignment_, stop);
      },
      place_.wake);
}

void Task::Advance() {
  if (rank_.phase() == RankPhase::kEnded) preparation_.Abandon();
  if (preparation_.ready()) Launch();
  rank_.Collect();
  rank_.Supervise(place_.timeouts, /*leads=*/assignment_.id.rank == 0);
  if (rank_.phase() == RankPhase::kEnded && !std::exchange(end_noted_, true)) {
    const Finished& end = *rank_.finished();
    Log(std::format("{} at step {}{}{}", OutcomeName(end.outcome), end.step,
                    end.message.empty() ? "" : ": ", end.message));
    next_report_ = {};
  }
  Publish();
  if (report_.ready()) TakeDelivery();
}

void Task::Launch() {
  try {
    Assignment local = assignment_;
    const RankFolders folders = preparation_.Take();
    local.dataset_dir = folders.dataset;
    local.run_dir = folders.run;
    local.initial_weights = folders.initial_weights;
    rank_.Start(PrepareEngineCommand({place_.engine, place_.folder.Proofs(), place_.timeouts.hang},
                                     local, place_.slots, place_.folder.SpecFile(local.slot),
                                     folders.evaluations));
    rank_.RefuseAfterSuccess(folders.damage);
    const bool trains = local.evaluations.empty();
    if (!trains) rank_.TakeMemoryKillForCrash();
    if (trains && !folders.shared && local.id.rank == 0) rank_.HoldEventsWithFiles();
    Log(std::format("started {}in slot {}", trains ? "" : "evaluating ", local.slot));
  } catch (const BadInput& error) {
    rank_.End({.outcome = Outcome::kRefused, .message = error.what()});
  } catch (const std::exception& error) {
    rank_.End({.outcome = Outcome::kCrashed, .message = error.what()});
  }
}

void Task::Publish() {
  if (publication_.ready()) {
    std::optional<std::string> failure;
    try {
      publication_.Take();
    } catch (const StaleAttempt&) {
      stale_ = true;
    } catch (const std::exception& error) {
      failure = error.what();
      Log("cannot publish: " + *failure);
    }
    rank_.Release(*published_, failure);
    if (rank_.phase() == RankPhase::kEnded) next_report_ = {};
  }
  if (!publication_.idle() || !is_publishing()) return;
  published_ = rank_.HeldEvent();
  publication_.Start(
      [this](const std::stop_token& stop) {
        place_.storage.Publish(assignment_.id, *published_, stop);
      },
      place_.wake);
}

void Task::Report() {
  if (stale_ || rank_.outbox().empty() || !report_.idle() || Clock::now() < next_report_) return;
  batch_ = rank_.outbox().NextBatch();
  reported_at_ = Clock::now();
  report_.Start(
      [this](const std::stop_token& stop) {
        return place_.link.Report(assignment_.id, batch_, stop);
      },
      place_.wake);
}

void Task::TakeDelivery() {
  next_report_ = Clock::now() + kReportRetryPause;
  try {
    const Delivery delivery = report_.Take();
    if (delivery.stale) stale_ = true;
    next_report_ = reported_at_ + delivery.interval;
    rank_.outbox().Confirm(batch_);
    if (rank_.phase() == RankPhase::kEnded || batch_.full) next_report_ = {};
    last_failure_.clear();
  } catch (const Rejected& error) {
    rank_.Fail(std::format(
        "the coordinator rejects what the engine reports ({}); use one build of ablate for both",
        error.what()));
  } catch (const Unreachable&) {
    return;  // The polls fail too, and say so.
  } catch (const Error& error) {
    if (std::exchange(last_failure_, error.what()) != error.what()) {
      Log(last_failure_ + "; trying again");
    }
  }
}

LocalRank Task::State() const {
  return {assignment_.id, assignment_.slot, rank_.phase(), rank_.TimeInPhase(), stale_};
}

void Task::Log(std::string_view text) const {
  const RankId& id = assignment_.id;
  WorkerLog(std::format("run {}, attempt {}{}: {}", id.run, id.attempt,
                        id.rank == 0 ? "" : std::format(", rank {}", id.rank), text));
}

}  // namespace ablate
