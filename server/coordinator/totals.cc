#include "server/coordinator/totals.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <map>
#include <string>
#include <vector>

namespace ablate::server {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::Registry;

// In the order of CallKind.
constexpr std::array kCallNames = {"poll", "report", "status", "submit", "other"};

const Histogram::BucketBoundaries kLatencies = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                                0.1,    0.25,  0.5,    1,     2.5,  10};
// From a tenth of a second to four days.
const Histogram::BucketBoundaries kWaits = {0.1, 1,    5,      15,     60,     300,
                                            900, 3600, 14'400, 86'400, 345'600};

Counter& AddCounter(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add({});
}

prometheus::Family<Histogram>& AddHistograms(Registry& registry, const std::string& name,
                                             const std::string& help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
}

// A counter for each of the values that one label can take.
class Breakdown {
 public:
  Breakdown(Registry& registry, const std::string& name, const std::string& help,
            const std::string& label, const std::vector<std::string>& values) {
    auto& family = prometheus::BuildCounter().Name(name).Help(help).Register(registry);
    for (const std::string& value : values) counters_[value] = &family.Add({{label, value}});
  }

  // Passes over any other value.
  void Count(std::string_view value) {
    if (const auto found = counters_.find(value); found != counters_.end()) {
      found->second->Increment();
    }
  }

 private:
  std::map<std::string, Counter*, std::less<>> counters_;
};

std::string_view ClassOf(const WorkerGone& gone) {
  if (gone.cause == "left") return "left";
  return gone.cause == "was restarted" ? "restarted" : "lost";
}

void Observe(Histogram& histogram, std::chrono::duration<double> time) {
  histogram.Observe(time.count());
}

}  // namespace

struct Totals::Series {
  Series() {
    auto& family = AddHistograms(registry, "ablate_call_duration_seconds",
                                 "Time from a call's arrival until it is on disk and can be "
                                 "answered, without the wait of a long poll.");
    for (const char* name : kCallNames) calls.push_back(&family.Add({{"call", name}}, kLatencies));
  }

  Registry registry;
  Counter& started =
      AddCounter(registry, "ablate_attempts_started_total", "Attempts that were started.");
  Counter& interrupted =
      AddCounter(registry, "ablate_attempts_interrupted_total",
                 "Attempts that were asked to leave, as by a pause, a drain or a higher priority.");
  Breakdown failures{registry,
                     "ablate_attempt_failures_total",
                     "Attempts that failed, whether or not their run was tried again.",
                     "class",
                     {"crashed", "out_of_memory", "refused", "lost"}};
  Breakdown ended{registry,
                  "ablate_runs_ended_total",
                  "Runs that have ended. One that is queued again may end again.",
                  "state",
                  {"succeeded", "diverged", "failed", "cancelled"}};
  Breakdown departures{registry,
                       "ablate_worker_departures_total",
                       "Workers that left in good order, were restarted, or let their lease end.",
                       "cause",
                       {"left", "restarted", "lost"}};
  Counter& failed_commits = AddCounter(registry, "ablate_commit_failures_total",
                                       "Transactions that could not be stored.");
  Histogram& commits =
      AddHistograms(registry, "ablate_commit_duration_seconds", "Time to commit a transaction.")
          .Add({}, kLatencies);
  Histogram& waits = AddHistograms(registry, "ablate_queue_wait_seconds",
                                   "Time that runs were queued before they started.")
                         .Add({}, kWaits);
  std::vector<Histogram*> calls;
};

Totals::Totals() : series_(std::make_unique<Series>()) {}

Totals::~Totals() = default;

void Totals::Count(const Effect& effect) {
  if (std::holds_alternative<AttemptStarted>(effect)) {
    series_->started.Increment();
  } else if (const auto* ended = std::get_if<AttemptEnded>(&effect)) {
    if (ended->outcome == OutcomeName(Outcome::kInterrupted)) series_->interrupted.Increment();
    series_->failures.Count(ended->outcome);
  } else if (const auto* gone = std::get_if<WorkerGone>(&effect)) {
    series_->departures.Count(ClassOf(*gone));
  }
}

void Totals::CountEndedRun(RunState state) { series_->ended.Count(StateName(state)); }

void Totals::CountFailedCommit() { series_->failed_commits.Increment(); }

void Totals::TimeCall(CallKind kind, Clock::duration time) {
  Observe(*series_->calls.at(static_cast<size_t>(kind)), time);
}

void Totals::TimeCommit(Clock::duration time) { Observe(series_->commits, time); }

void Totals::TimeWait(Clock::duration time) { Observe(series_->waits, time); }

const prometheus::Collectable& Totals::collectable() const { return series_->registry; }

}  // namespace ablate::server
