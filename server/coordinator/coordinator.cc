#include "server/coordinator/coordinator.h"

#include <algorithm>
#include <format>
#include <future>
#include <iterator>
#include <memory>
#include <utility>

#include "server/coordinator/errors.h"
#include "server/coordinator/log.h"
#include "server/store/cells.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr Time kTick{100};
constexpr Time kLongestStatusWait{60'000};
// How long a worker's routine call waits for others to share its commit.
constexpr Time kPatience{10};
// A call costs far more than the points in it. At the longest interval, a step's loss can still be
// read within a second.
constexpr int64_t kReportsASecond = 1'000;
constexpr Time kShortestReportInterval{300};
constexpr Time kLongestReportInterval{800};
constexpr size_t kMaxNoticeBytes = 2000;
// No worker has this name.
const std::string kStatusTopic;

// From the wall clock, so that a revision from before a restart is not met again.
uint64_t FirstRevision() { return std::chrono::system_clock::now().time_since_epoch().count(); }

void ThrowIfSet(const std::exception_ptr& failure) {
  if (failure) std::rethrow_exception(failure);
}

const Run& RunNamed(const Scheduler& scheduler, const std::string& prefix) {
  const std::vector<const Run*> runs = scheduler.RunsStartingWith(prefix, 2);
  if (runs.empty()) {
    throw NotFound(
        std::format("there is no sweep or run '{}'; `ablate status` lists them", prefix));
  }
  if (runs.size() > 1) {
    throw BadInput(std::format("several runs start with '{}', such as {} and {}; give more digits",
                               prefix, runs[0]->id, runs[1]->id));
  }
  return *runs[0];
}

void RequireSweep(const Scheduler& scheduler, const std::string& sweep) {
  if (sweep.empty() || scheduler.sweeps().contains(sweep)) return;
  throw NotFound(std::format("there is no sweep '{}'; `ablate status` lists them", sweep));
}

std::vector<std::string> NoticesOf(const Provisioning& provisioning) {
  std::vector<std::string> notices = provisioning.waits;
  notices.insert(notices.end(), provisioning.problems.begin(), provisioning.problems.end());
  return notices;
}

void RequireArm(Ledger& ledger, const std::string& sweep, const std::string& arm) {
  RequireSweep(ledger.scheduler(), sweep);
  if (Cells(ledger.store().database()).HasArm(sweep, arm)) return;
  throw NotFound(std::format("sweep '{}' has no arm '{}'; the view `runs` lists them", sweep, arm));
}

// Other ranks or runs wait for these.
bool IsUrgent(const Event& event) {
  return std::holds_alternative<Rendezvous>(event) || std::holds_alternative<Finished>(event);
}

}  // namespace

Coordinator::Coordinator(const Folder& folder, const SchedulerPolicy& policy)
    : lease_(policy.lease),
      ledger_(folder, policy, [this](const Effect& effect) { monitor_.Note(effect); }),
      monitor_(ledger_.scheduler(), totals_),
      clerk_(folder.path() / kDatabaseFile),
      status_revision_(FirstRevision()),
      attempts_(monitor_.attempts()),
      batcher_([this](std::span<Batcher::Job> jobs) { return Process(jobs); }) {}

Coordinator::~Coordinator() { Stop(); }

SweepDefined Coordinator::Submit(const std::string& sweep, int priority,
                                 const std::vector<RunDefinition>& runs, const Design& design,
                                 const Origin& origin) {
  SweepDefined counts;
  Await([&] { counts = ledger_.Submit(sweep, priority, runs, design, origin); }, {},
        CallKind::kSubmit);
  return counts;
}

int64_t Coordinator::Remove(const std::string& sweep) {
  int64_t runs = 0;
  Await([&] {
    RequireSweep(ledger_.scheduler(), sweep);
    runs = std::ssize(ledger_.scheduler().sweeps().at(sweep).runs);
    ledger_.Apply(RemoveSweep{sweep});
  });
  return runs;
}

int64_t Coordinator::Steer(Steering action, const std::string& target, const std::string& arm) {
  // The runs that count are those that enter or leave this state.
  const RunState state = action == Steering::kCancel  ? RunState::kCancelled
                         : action == Steering::kRetry ? RunState::kFailed
                                                      : RunState::kPaused;
  int64_t count = 0;
  Await([&] {
    const Scheduler& scheduler = ledger_.scheduler();
    if (!arm.empty()) RequireArm(ledger_, target, arm);
    const Input input = scheduler.sweeps().contains(target)
                            ? Input(SteerSweep{action, target, arm})
                            : Input(SteerRun{action, RunNamed(scheduler, target).id});
    count = std::ranges::count_if(ledger_.Apply(input), [&](const Effect& effect) {
      const auto* changed = std::get_if<RunChanged>(&effect);
      return changed != nullptr && (changed->before == state) != (changed->run.state == state);
    });
  });
  return count;
}

void Coordinator::GetStatus(const v1::GetStatusRequest& request,
                            Reply<v1::GetStatusResponse> reply) {
  auto answer = [this, request, reply = std::move(reply)](const auto& failure) {
    StatusDraft draft;
    try {
      ThrowIfSet(failure);
      RequireSweep(ledger_.scheduler(), request.sweep());  // It may have been removed meanwhile.
      draft = ledger_.CollectStatus(request.sweep(), request.max_runs());
    } catch (const std::exception&) {
      reply([cause = std::current_exception()]() -> v1::GetStatusResponse {
        std::rethrow_exception(cause);
      });
      return;
    }
    for (StatusDraft::Listed& listed : draft.runs) {
      if (listed.run.state() != "running") continue;
      if (const auto loss = monitor_.ValidationLoss(listed.run.run()))
        listed.run.set_val_loss(*loss);
    }
    draft.status.set_revision(status_revision_);
    for (const std::string& notice : NoticesOf(provisioning_)) draft.status.add_notices(notice);
    clerk_.Complete(std::move(draft), reply);
  };
  auto settle = [=, this](const std::exception_ptr& failure) {
    const auto unchanged = [&] {
      RequireSweep(ledger_.scheduler(), request.sweep());
      return status_revision_ == request.after_revision();
    };
    AnswerOrWait(failure, unchanged, kStatusTopic,
                 std::min(Time(request.wait_ms()), kLongestStatusWait), answer);
  };
  batcher_.Post({.settle = std::move(settle), .kind = CallKind::kStatus});
}

void Coordinator::Read(const std::function<void(const CommittedState&)>& read) {
  Await({}, [&] { read({ledger_.scheduler(), ledger_.store(), provisioning_}); });
}

void Coordinator::SetProvisioning(Provisioning provisioning) {
  for (auto* notices : {&provisioning.problems, &provisioning.waits}) {
    for (std::string& notice : *notices) notice = Abridged(notice, kMaxNoticeBytes);
  }
  Await({}, [&] {
    Announce({.status_changed = std::exchange(provisioning_, provisioning) != provisioning});
  });
}

std::vector<std::string> Coordinator::Drain(const std::string& target, bool undo) {
  std::vector<std::string> names;
  Await([&] {
    names = ledger_.scheduler().WorkersAt(target);
    if (names.empty()) {
      throw NotFound(
          std::format("there is no worker or host '{}'; `ablate workers` lists them", target));
    }
    ledger_.Apply(DrainWorkers{names, undo});
  });
  return names;
}

void Coordinator::Poll(WorkerPolled poll, uint64_t known_revision, Time wait, Reply<Work> reply) {
  const WorkerId worker = poll.worker;
  auto renew = [this, worker, input = Input(std::move(poll))] {
    if (ledger_.scheduler().pool().IsRetired(worker)) {
      throw BadInput(
          std::format("worker {} has left, or another worker has taken its name; give "
                      "each worker a --dir of its own",
                      worker.name));
    }
    ledger_.Apply(input);
  };
  auto answer = [this, worker, reply = std::move(reply)](const auto& failure) {
    reply([&] {
      ThrowIfSet(failure);
      return WorkOf(ledger_, worker);
    });
  };
  auto settle = [=, this](const std::exception_ptr& failure) {
    const auto unchanged = [&] {
      return RevisionOfWork(ledger_.scheduler(), worker) == known_revision;
    };
    AnswerOrWait(failure, unchanged, worker.name, std::min(wait, lease_ / 3), answer);
  };
  batcher_.Post({std::move(renew), std::move(settle), CallKind::kPoll}, kPatience);
}

void Coordinator::Report(RankReport report, Reply<bool> reply) {
  const Time patience = std::ranges::any_of(report.events, IsUrgent) ? Time{} : kPatience;
  const auto current = std::make_shared<bool>();
  Pulse pulse(report);
  auto store = [this, current, report = std::move(report)] {
    *current = TakeReport(ledger_, report);
  };
  auto settle = [this, current, pulse = std::move(pulse),
                 reply = std::move(reply)](const std::exception_ptr& failure) {
    if (!failure && *current) monitor_.Take(pulse);
    reply([&] {
      ThrowIfSet(failure);
      return *current;
    });
  };
  batcher_.Post({std::move(store), std::move(settle), CallKind::kReport}, patience);
}

void Coordinator::Leave(const WorkerId& worker) {
  Await([&] { ledger_.Apply(WorkerLeft{worker}); });
}

bool Coordinator::IsCurrent(const WorkerId& worker, const RankId& id) {
  return WhileCurrent(worker, id, [] {});
}

bool Coordinator::WhileCurrent(const WorkerId& worker, const RankId& id,
                               const std::function<void()>& action) {
  bool current = false;
  Await({}, [&] {
    current = ledger_.scheduler().IsCurrent(worker, id);
    if (current) action();
  });
  return current;
}

std::vector<std::string> Coordinator::Forget(
    const std::vector<std::string>& runs, const std::function<void(const std::string&)>& discard) {
  std::vector<std::string> forgotten;
  const auto forget = [&] {
    for (const Effect& effect : ledger_.Apply(ForgetRuns{runs})) {
      if (const auto* run = std::get_if<RunForgotten>(&effect)) forgotten.push_back(run->id);
    }
  };
  Await(forget, [&] {
    // One that the same batch has submitted again may be starting.
    std::erase_if(forgotten, [&](const std::string& id) {
      return ledger_.scheduler().FindRun(id) != nullptr;
    });
    for (const std::string& id : forgotten) discard(id);
  });
  return forgotten;
}

Overview Coordinator::Observe() {
  Overview overview;
  Await({}, [&] {
    overview = monitor_.Collect(ledger_);
    std::ranges::copy(NoticesOf(provisioning_), std::back_inserter(overview.notices));
  });
  return overview;
}

void Coordinator::ReportGpus(const WorkerId& worker, GpuReadings gpus) {
  auto take = [this, worker, gpus = std::move(gpus)] {
    const WorkerPool::Worker* known = ledger_.scheduler().pool().Find(worker.name);
    if (known != nullptr && known->id == worker) monitor_.TakeGpus(worker.name, gpus);
  };
  batcher_.Post({std::move(take), [](const std::exception_ptr& /*failure*/) {}}, kTick);
}

void Coordinator::Stop() {
  batcher_.Close();
  waiting_.FailAll(std::make_exception_ptr(ShuttingDown()));
  clerk_.Close();
}

Time Coordinator::ReportInterval() const {
  return std::clamp(Time(1000 * attempts_.load() / kReportsASecond), kShortestReportInterval,
                    kLongestReportInterval);
}

void Coordinator::Await(std::function<void()> change, const std::function<void()>& read,
                        CallKind kind) {
  const auto done = std::make_shared<std::promise<void>>();
  const auto settle = [done, &read](const std::exception_ptr& failure) {
    try {
      ThrowIfSet(failure);
      if (read) read();
      done->set_value();
    } catch (const std::exception&) {
      done->set_exception(std::current_exception());
    }
  };
  std::future<void> settled = done->get_future();
  batcher_.Post({std::move(change), settle, kind});
  settled.get();
}

Clock::time_point Coordinator::Process(std::span<Batcher::Job> jobs) {
  std::vector<std::exception_ptr> failures(jobs.size());
  const int64_t rows_changed = ledger_.store().database().RowsChanged();
  Ledger::News news;
  try {
    for (size_t i = 0; i < jobs.size(); ++i) {
      const int64_t changes = ledger_.changes();
      try {
        if (jobs[i].change) jobs[i].change();
      } catch (const BadInput& error) {
        // The rest of the batch is not to be told that its input was bad.
        if (ledger_.changes() != changes) throw Error(error.what());
        failures[i] = std::current_exception();
      }
    }
    if (Clock::now() >= next_tick_) {
      next_tick_ = Clock::now() + kTick;
      ledger_.Apply(TimePassed{});
    }
    news = Commit(rows_changed);
  } catch (const std::exception& error) {
    LogFailure(error);
    news = ledger_.RollBack(error.what());
    monitor_.RollBack();
    totals_.CountFailedCommit();
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (jobs[i].change) failures[i] = std::current_exception();
    }
  }

  const Clock::time_point now = Clock::now();
  monitor_.Commit(now);
  attempts_ = monitor_.attempts();
  for (const Batcher::Job& job : jobs) totals_.TimeCall(job.kind, now - job.posted_at);
  Announce(news);
  for (size_t i = 0; i < jobs.size(); ++i) jobs[i].settle(failures[i]);
  return std::min(next_tick_, waiting_.WakeOverdue(Clock::now()));
}

Ledger::News Coordinator::Commit(int64_t rows_changed_before) {
  const bool writes = ledger_.store().database().RowsChanged() != rows_changed_before;
  const Clock::time_point start = Clock::now();
  Ledger::News news = ledger_.Commit();
  if (writes) totals_.TimeCommit(Clock::now() - start);
  return news;
}

void Coordinator::Announce(const Ledger::News& news) {
  for (const std::string& line : news.log) Log(line);
  for (const std::string& worker : news.reassigned_workers) waiting_.Wake(worker);
  if (!news.status_changed) return;
  ++status_revision_;
  waiting_.Wake(kStatusTopic);
}

void Coordinator::AnswerOrWait(const std::exception_ptr& failure,
                               const std::function<bool()>& unchanged, const std::string& topic,
                               Time wait, WaitingRoom::Waiter answer) {
  bool waits = false;
  try {
    ThrowIfSet(failure);
    waits = unchanged();
  } catch (const std::exception&) {
    answer(std::current_exception());
    return;
  }
  if (waits) {
    waiting_.Add(topic, Clock::now() + wait, std::move(answer));
  } else {
    answer(nullptr);
  }
}

}  // namespace ablate::server
