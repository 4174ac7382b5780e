#include "worker/agent/agent.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <map>
#include <optional>
#include <utility>

#include "common/base/error.h"
#include "worker/agent/allocation.h"
#include "worker/agent/background_call.h"
#include "worker/agent/coordinator_link.h"
#include "worker/agent/engine_command.h"
#include "worker/agent/gpu_reporter.h"
#include "worker/agent/hardware.h"
#include "worker/agent/log.h"
#include "worker/agent/reconcile.h"
#include "worker/agent/stop_signals.h"
#include "worker/agent/storage.h"
#include "worker/agent/task.h"
#include "worker/agent/worker_folder.h"

namespace ablate {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// Deadlines are checked this often; all else wakes the loop at once.
constexpr milliseconds kTick{100};
constexpr milliseconds kRetryInterval{300};
constexpr milliseconds kMaxPollWait{10'000};
// How long a stopping worker tries to report. A later attempt replays what it could not.
constexpr milliseconds kLastReportsTime{5'000};
// Heartbeats are a second apart.
constexpr int kLeastTimeoutSeconds = 2;

Clock::time_point TimeToStop(const std::optional<Allocation>& allocation,
                             std::chrono::seconds save_time) {
  if (!allocation || !allocation->end || save_time.count() == 0) return Clock::time_point::max();
  const auto left =
      std::chrono::floor<milliseconds>(*allocation->end - std::chrono::system_clock::now());
  // The job is still there, so it has been given more time.
  if (left.count() <= 0) return Clock::time_point::max();
  return Clock::now() + TimeToWork(left, save_time);
}

// One thread holds all the state and starts every process. Calls run in the background, so that a
// coordinator that hangs holds up neither training nor stopping.
class Agent {
 public:
  Agent(const WorkerOptions& options, Link& link, std::filesystem::path engine, const Slots& slots,
        const std::optional<Allocation>& allocation)
      : stop_at_(TimeToStop(allocation, std::chrono::seconds(options.save_time_seconds))),
        give_up_(options.give_up_seconds),
        folder_(options.dir),
        link_(link, folder_.identity(),
              {.slots = slots,
               .allows_code = options.allow_code,
               .dir = options.dir,
               .allocation = allocation ? allocation->job : ""}),
        storage_(link, folder_),
        place_{.engine = std::move(engine),
               .slots = slots,
               .allows_code = options.allow_code,
               .timeouts = {.freeze = std::chrono::seconds(options.freeze_timeout_seconds),
                            .hang = std::chrono::seconds(options.hang_timeout_seconds)},
               .folder = folder_,
               .link = link_,
               .storage = storage_,
               .wake = wake_},
        gpu_reporter_(StartGpuReporter(link, folder_.identity(), slots.gpus)) {
    if (!wake_) ThrowSystemError("create", "an eventfd");
  }

  void Run() {
    WorkerLog(std::format("worker {} has started: device {}, slots {}, threads a slot {}",
                          folder_.identity().id, place_.slots.device(), place_.slots.count,
                          place_.slots.threads));
    while (true) {
      NoticeStopRequest();
      TakePollAnswer();
      for (auto& [id, task] : tasks_) task.Advance();
      for (const RankAction& action : Reconcile(known_.assignments, LocalRanks(), shutdown_)) {
        Apply(action);
      }
      if (MayLeave()) break;
      GiveUpIfAlone();
      SendPoll();
      SendReports();
      WaitForActivity();
    }
    Leave();
  }

 private:
  void NoticeStopRequest() {
    StopRequest request = signals_.Check();
    if (request == StopRequest::kNone && Clock::now() >= stop_at_) {
      if (shutdown_ == StopRequest::kNone) WorkerLog("the job's wall time is nearly over");
      request = StopRequest::kOrderly;
    }
    if (request == shutdown_) return;
    if (shutdown_ == StopRequest::kNone) {
      poll_.Abandon();
      next_poll_ = {};
    }
    shutdown_ = request;
    WorkerLog(request == StopRequest::kOrderly ? "stopping once the runs have saved"
                                               : "stopping now");
  }

  void SendPoll() {
    if (!poll_.idle() || Clock::now() < next_poll_) return;
    const bool draining = shutdown_ != StopRequest::kNone;
    const bool urgent = draining != known_to_drain_ || in_trouble_;
    const PollQuery query{
        .draining = draining,
        .known_revision = known_.revision,
        .wait = urgent ? milliseconds(0) : std::min(known_.lease / 3, kMaxPollWait)};
    poll_.Start([this, query](const std::stop_token& stop) { return link_.Poll(query, stop); },
                wake_);
  }

  void TakePollAnswer() {
    if (!poll_.ready()) return;
    try {
      known_ = poll_.Take();
      last_needed_ = Clock::now();
      known_to_drain_ = shutdown_ != StopRequest::kNone;
      if (std::exchange(in_trouble_, false)) WorkerLog("the coordinator answers again");
    } catch (const Error& error) {
      // A token that was never accepted is a mistake. Later, no fault is worth the runs under way.
      if (known_.revision == 0 && dynamic_cast<const BadInput*>(&error) != nullptr) throw;
      if (!std::exchange(in_trouble_, true))
        WorkerLog(std::format("{}; trying again", error.what()));
      next_poll_ = Clock::now() + kRetryInterval;
    }
  }

  void GiveUpIfAlone() {
    for (const auto& [id, task] : tasks_) {
      if (task.rank().phase() != RankPhase::kEnded) last_needed_ = Clock::now();
    }
    if (give_up_.count() > 0 && in_trouble_ && Clock::now() - last_needed_ > give_up_) {
      throw Error(std::format(
          "the coordinator has not answered for {} s; check that it runs, and that this host "
          "reaches the address in its connect file",
          give_up_.count()));
    }
  }

  void SendReports() {
    // Or else the coordinator would hand an interrupted run straight back.
    if (shutdown_ != StopRequest::kNone && !known_to_drain_) return;
    for (auto& [id, task] : tasks_) task.Report();
  }

  std::vector<LocalRank> LocalRanks() const {
    std::vector<LocalRank> ranks;
    ranks.reserve(tasks_.size());
    for (const auto& [id, task] : tasks_) ranks.push_back(task.State());
    return ranks;
  }

  void Apply(const RankAction& action) {
    switch (action.kind) {
      case RankAction::Kind::kStart:
        return AddTask(action.id).Start();
      case RankAction::Kind::kDecline:
        return AddTask(action.id).Stop();
      case RankAction::Kind::kStop:
        return tasks_.at(action.id).Stop();
      case RankAction::Kind::kKill:
        return tasks_.at(action.id).Kill();
      case RankAction::Kind::kForget:
        tasks_.erase(action.id);
    }
  }

  Task& AddTask(const RankId& id) {
    const Assignment& assignment = *std::ranges::find(known_.assignments, id, &Assignment::id);
    return tasks_.try_emplace(id, assignment, place_).first->second;
  }

  bool MayLeave() {
    // An upload may take long, and is worth it while the coordinator answers.
    const bool may_publish = shutdown_ == StopRequest::kOrderly && known_to_drain_ && !in_trouble_;
    bool busy = shutdown_ == StopRequest::kNone;
    bool has_news = false;
    for (const auto& [id, task] : tasks_) {
      busy |= task.rank().phase() != RankPhase::kEnded || (may_publish && task.is_publishing());
      has_news |= task.has_news();
    }
    if (busy) {
      last_busy_ = Clock::now();
      return false;
    }
    return (!has_news && (known_to_drain_ || in_trouble_)) ||
           Clock::now() - last_busy_ > kLastReportsTime;
  }

  void Leave() {
    poll_.Abandon();
    tasks_.clear();
    try {
      link_.Leave();
      WorkerLog("stopped");
    } catch (const Error& error) {
      WorkerLog(std::format("stopped, but {}", error.what()));
    }
  }

  void WaitForActivity() {
    std::vector<pollfd> watched = {{signals_.descriptor(), POLLIN}, {wake_.get(), POLLIN}};
    for (const auto& [id, task] : tasks_) {
      for (const int fd : task.rank().Descriptors()) watched.push_back({fd, POLLIN});
    }
    poll(watched.data(), watched.size(), kTick.count());
    eventfd_t wakes = 0;
    eventfd_read(wake_.get(), &wakes);
  }

  StopSignals signals_;
  const Clock::time_point stop_at_;
  const std::chrono::seconds give_up_;
  const Descriptor wake_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  const WorkerFolder folder_;
  CoordinatorLink link_;
  Storage storage_;
  const Workplace place_;
  const std::jthread gpu_reporter_;

  StopRequest shutdown_ = StopRequest::kNone;
  Clock::time_point last_busy_ = Clock::now();  // Running or publishing, or not yet asked to stop.
  Clock::time_point last_needed_ = Clock::now();  // Answered, or running a rank.
  PollAnswer known_;
  bool known_to_drain_ = false;  // The coordinator has heard that this worker is stopping.
  bool in_trouble_ = false;      // The last poll failed.
  Clock::time_point next_poll_;
  BackgroundCall<PollAnswer> poll_;
  std::map<RankId, Task> tasks_;
};

}  // namespace

void RunWorker(const WorkerOptions& options) {
  // Whatever can be refused is, before the folder is made.
  if (std::min(options.freeze_timeout_seconds, options.hang_timeout_seconds) <
      kLeastTimeoutSeconds) {
    throw BadInput(std::format("--freeze-timeout and --hang-timeout must be at least {} seconds",
                               kLeastTimeoutSeconds));
  }
  Link link(options.connect_file);
  const std::filesystem::path engine = FindEngine();
  Agent(options, link, engine,
        DivideIntoSlots(DetectHardware(engine, options.device), options.slots), FindAllocation())
      .Run();
}

}  // namespace ablate
