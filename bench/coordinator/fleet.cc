#include "bench/coordinator/fleet.h"

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>

#include <algorithm>
#include <format>
#include <functional>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "ablate/events.h"
#include "ablate/v1/worker_service.grpc.pb.h"
#include "common/rpc/channel.h"

namespace ablate::bench {
namespace {

using std::chrono::milliseconds;
using Handler = std::function<void()>;

constexpr milliseconds kStep{195};
constexpr milliseconds kRetryPause{500};
constexpr milliseconds kPollWait{10'000};
constexpr milliseconds kCallTimeout{60'000};
constexpr milliseconds kJoiningTime{2'000};

// By hand, because the fleet shares its cores with the coordinator.
std::string ProgressLine(int64_t step) {
  const double noise = 1.0 / static_cast<double>(step + 6);
  return std::format(R"({{"event":"progress","metrics":{{"grad_norm":{},"lr":{},)"
                     R"("tokens_per_second":{},"train_loss":{}}},"step":{}}})",
                     1 + noise, noise / 1000, 9000 + noise, 3 + noise, step);
}

}  // namespace

// One thread runs every worker. A tag of the queue is a Handler.
struct Fleet::Loop {
  void Run() {
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) {
      const std::scoped_lock lock(mutex);
      if (!stopping) (*static_cast<Handler*>(tag))();
    }
  }

  ConnectInfo info;
  grpc::CompletionQueue queue;
  std::mutex mutex;
  bool stopping = false;
  Record record;
  std::vector<std::unique_ptr<Worker>> workers;
  std::jthread thread;
};

class Fleet::Worker {
 public:
  Worker(Loop& loop, int index)
      : loop_(loop),
        stub_(OpenChannel(loop.info)),
        name_(std::format("w{}", index)),
        random_(index) {
    poll_.request.set_worker(name_);
    poll_.request.set_incarnation("1");
    poll_.request.set_host(name_);
    poll_.request.set_address("127.0.0.1");
    poll_.request.set_slots(1);
    poll_.request.set_device("cpu");
    poll_.request.set_device_model("simulated");
    poll_.request.set_threads_per_slot(1);
    poll_.request.set_wait_ms(kPollWait.count());
    poll_.start = [this] { Start(poll_, &v1::WorkerService::Stub::AsyncPoll); };
    poll_.done = [this] { Polled(); };
    report_.start = [this] { Report(); };
    report_.done = [this] { Reported(); };
    Schedule(poll_, milliseconds(random_() % kJoiningTime.count()));
  }

  void Cancel() {
    if (poll_.context) poll_.context->TryCancel();
    if (report_.context) report_.context->TryCancel();
  }

 private:
  // A call that is made again and again, one at a time.
  template <typename Request, typename Response>
  struct Call {
    Request request;
    Response response;
    grpc::Status status;
    std::optional<grpc::ClientContext> context;
    std::optional<grpc::Alarm> alarm;
    Handler start;
    Handler done;
  };

  struct Training {
    v1::RankId id;
    Clock::time_point started_at;
    int64_t steps = 0;
    int64_t sent = 0;  // Event 0 starts it, event s is step s, and the one after those ends it.
  };

  void Schedule(auto& call, Clock::duration delay) {
    call.alarm.emplace().Set(&loop_.queue, std::chrono::system_clock::now() + delay, &call.start);
  }

  void Start(auto& call, auto method) {
    PrepareCall(call.context.emplace(), loop_.info, kCallTimeout);
    (stub_.*method)(&*call.context, call.request, &loop_.queue)
        ->Finish(&call.response, &call.status, &call.done);
  }

  void SetWorking(bool working) {
    loop_.record.working += int{working} - int{std::exchange(working_, working)};
  }

  bool Failed(auto& call) {
    if (call.status.ok()) return false;
    SetWorking(false);
    ++loop_.record.failed_calls;
    Schedule(call, kRetryPause);
    return true;
  }

  void Polled() {
    if (Failed(poll_)) return;
    poll_.request.set_known_revision(poll_.response.revision());
    for (const v1::Assignment& assignment : poll_.response.assignments()) {
      if (training_ && training_->id.run() == assignment.id().run()) continue;
      if (freed_at_) loop_.record.reassignment_seconds.push_back(SecondsSince(*freed_at_));
      freed_at_.reset();
      training_ = {assignment.id(), Clock::now(), 1 + static_cast<int64_t>(random_() % kMostSteps)};
      if (std::exchange(idle_, false)) Report();
    }
    poll_.start();
  }

  void Report() {
    reported_at_ = Clock::now();
    v1::ReportRequest& request = report_.request;
    if (request.events().empty()) Collect(*training_, request);
    if (request.events().empty()) {
      Schedule(report_, kStep / 4);  // No step has ended yet.
    } else {
      Start(report_, &v1::WorkerService::Stub::AsyncReport);
    }
  }

  void Collect(Training& training, v1::ReportRequest& request) {
    request.set_worker(name_);
    request.set_incarnation("1");
    *request.mutable_id() = training.id;
    request.set_first_event(training.sent);
    step_ = std::min((Clock::now() - training.started_at) / kStep, training.steps);
    new_steps_ = step_ - std::max<int64_t>(training.sent - 1, 0);
    for (; training.sent <= step_; ++training.sent) {
      request.add_events(training.sent == 0 ? Serialize(Started{0, "tuned", "cpu", 1, 1})
                                            : ProgressLine(training.sent));
    }
    if (training.sent == training.steps + 1) {
      ++training.sent;
      request.add_events(Serialize(Finished{Outcome::kSucceeded, step_, {{"val_loss", 3}}}));
      freed_at_ = Clock::now();
    }
  }

  void Reported() {
    if (Failed(report_)) return;
    SetWorking(true);
    if (!report_.response.stale()) {
      Record& record = loop_.record;
      ++record.reports;
      record.points += new_steps_ * kPointsInStep;
      record.acknowledged_step[report_.request.id().run()] = step_;
    }
    report_.request.clear_events();
    idle_ = training_->sent > training_->steps + 1;
    if (idle_) return;
    // As a real worker does, it reports a rank's start and its end at once.
    const Clock::time_point routine = reported_at_ + milliseconds(report_.response.interval_ms());
    const Clock::time_point end = training_->started_at + training_->steps * kStep;
    Schedule(report_,
             (training_->sent == 0 ? reported_at_ : std::min(routine, end)) - Clock::now());
  }

  Loop& loop_;
  v1::WorkerService::Stub stub_;
  std::string name_;
  std::mt19937 random_;
  Call<v1::PollRequest, v1::PollResponse> poll_;
  Call<v1::ReportRequest, v1::ReportResponse> report_;
  std::optional<Training> training_;
  std::optional<Clock::time_point> freed_at_;
  Clock::time_point reported_at_;
  int64_t step_ = 0;  // These two are of the report under way.
  int64_t new_steps_ = 0;
  bool working_ = false;
  bool idle_ = true;  // No report is under way or due.
};

Fleet::Fleet(const ConnectInfo& info, int workers) : loop_(std::make_unique<Loop>()) {
  loop_->info = info;
  for (int index = 0; index < workers; ++index) {
    loop_->workers.push_back(std::make_unique<Worker>(*loop_, index));
  }
  loop_->thread = std::jthread([this] { loop_->Run(); });
}

Fleet::~Fleet() {
  {
    const std::scoped_lock lock(loop_->mutex);
    loop_->stopping = true;
    for (const auto& worker : loop_->workers) worker->Cancel();
  }
  loop_->queue.Shutdown();
  loop_->thread.join();
}

Fleet::Record Fleet::record() const {
  const std::scoped_lock lock(loop_->mutex);
  return loop_->record;
}

}  // namespace ablate::bench
