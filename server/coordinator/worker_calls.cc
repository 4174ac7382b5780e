#include "server/coordinator/worker_calls.h"

#include <algorithm>
#include <format>

#include "ablate/variants.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "server/store/rank_output.h"

namespace ablate::server {
namespace {

// Each attempt begins with another one, so that an evaluation that kills the engine cannot keep the
// rest from being done.
std::vector<std::string> InOrderOfWork(const Attempt& attempt) {
  std::vector<std::string> digests = attempt.evaluations.digests();
  std::ranges::rotate(digests, digests.begin() + attempt.number % std::ssize(digests));
  return digests;
}

// It would replace the curves of the stored model.
void RequireNoTraining(const Run& run, const std::vector<Event>& events) {
  for (const Event& event : events) {
    const auto* started = std::get_if<Started>(&event);
    if (std::holds_alternative<Progress>(event) ||
        (started != nullptr && started->step < run.step)) {
      throw BadInput("the attempt was to evaluate the stored model, but it trains");
    }
  }
}

}  // namespace

// A digest of the list, so that it needs no storing and cannot repeat after a restart. All else
// about a rank is fixed by the time it is listed.
uint64_t RevisionOfWork(const Scheduler& scheduler, const WorkerId& worker) {
  std::string list;
  for (const RankId& id : scheduler.RanksOf(worker)) {
    const bool stop = scheduler.FindRun(id.run)->attempt->stop;
    list += std::format("{} {} {} {}\n", id.run, id.attempt, id.rank, stop);
  }
  return std::stoull(DigestOf(list).substr(0, 16), nullptr, 16) | 1U;
}

Work WorkOf(Ledger& ledger, const WorkerId& worker) {
  const Scheduler& scheduler = ledger.scheduler();
  Work work{.revision = RevisionOfWork(scheduler, worker)};
  for (const RankId& id : scheduler.RanksOf(worker)) {
    const Attempt& attempt = *scheduler.FindRun(id.run)->attempt;
    work.ranks.push_back({.id = id,
                          .slot = attempt.ranks[id.rank].slots.front(),
                          .stored = ledger.store().SpecOf(id.run),
                          .execution = attempt.execution,
                          .rendezvous_host = attempt.rendezvous_host,
                          .rendezvous_port = id.rank == 0 ? 0 : attempt.rendezvous_port,
                          .stop = attempt.stop});
    if (attempt.evaluations.empty()) continue;
    work.ranks.back().evaluations = InOrderOfWork(attempt);
    work.ranks.back().model = ledger.store().ModelOf(id.run);
  }
  return work;
}

bool TakeReport(Ledger& ledger, const RankReport& report) {
  const RankId& id = report.id;
  if (!ledger.scheduler().IsCurrent(report.worker, id)) return false;
  const Run& run = *ledger.scheduler().FindRun(id.run);
  if (run.has_result()) RequireNoTraining(run, report.events);
  const auto fresh = StoreEvents(ledger.Write(), id, report.first_event, report.events);
  StoreLog(ledger.Write(), id, report.log_offset, report.log);
  if (fresh.empty()) return true;

  RankAdvanced advanced{.id = id, .step = run.step};
  for (const Event& event : fresh) {
    if (const auto* listening = std::get_if<Rendezvous>(&event)) {
      ledger.Apply(RankListening{id, listening->port});
    } else if (const auto* started = std::get_if<Started>(&event)) {
      advanced.step = advanced.saved_step = started->step;
    } else if (const auto* progress = std::get_if<Progress>(&event)) {
      advanced.step = std::max(advanced.step, progress->step);  // Earlier steps are replayed.
    } else if (const auto* saved = std::get_if<Checkpointed>(&event)) {
      advanced.saved_step = saved->step;
    } else if (const auto* evaluated = std::get_if<Evaluated>(&event)) {
      ledger.Apply(RankEvaluated{id, *evaluated});
    }
  }
  ledger.Apply(advanced);

  const auto* finished = std::get_if<Finished>(&fresh.back());
  if (finished != nullptr && run.attempt) {
    const RunSpec spec = ParseRunSpec(ledger.store().SpecOf(id.run).spec);
    ledger.Apply(RankFinished{id, *finished, MicroBatch(spec, run.attempt->execution)});
  }
  return true;
}

}  // namespace ablate::server
