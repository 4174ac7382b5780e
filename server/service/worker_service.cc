#include <malloc.h>
#include <sys/resource.h>

#include <limits>

#include "ablate/v1/worker_service.grpc.pb.h"
#include "common/base/error.h"
#include "server/service/checks.h"
#include "server/service/deferred.h"
#include "server/service/services.h"

namespace ablate::server {
namespace {

// Far from overflow, whatever is added.
constexpr int64_t kMaxCount = int64_t{1} << 60;

template <typename Request>
WorkerId WorkerOf(const Request& request) {
  WorkerId worker{.name = request.worker(), .incarnation = request.incarnation()};
  Check(worker);
  return worker;
}

RankReport ReportOf(const v1::ReportRequest& request) {
  CheckRange("first_event", request.first_event(), 0, kMaxCount);
  CheckRange("log_offset", request.log_offset(), 0, kMaxCount);
  RankReport report{.worker = WorkerOf(request),
                    .id = {request.id().run(), request.id().attempt(), request.id().rank()},
                    .first_event = request.first_event(),
                    .log_offset = request.log_offset(),
                    .log = request.log()};
  for (const std::string& line : request.events()) {
    if (!report.events.empty() && std::holds_alternative<Finished>(report.events.back())) {
      throw BadInput("an event follows the one that finished the rank");
    }
    report.events.push_back(ParseCheckedEvent(line));
  }
  return report;
}

Offer OfferOf(const v1::PollRequest& request) {
  Offer offer{.host = request.host(),
              .slots = request.slots(),
              .device = request.device(),
              .threads_per_slot = request.threads_per_slot(),
              .draining = request.draining(),
              .address = request.address(),
              .device_model = request.device_model(),
              .allows_code = request.allows_code(),
              .allocation = request.allocation(),
              .version = request.version(),
              .gpus = {request.gpus().begin(), request.gpus().end()}};
  Check(offer);
  CheckRange("the number of GPUs", std::ssize(offer.gpus), 0,
             offer.device == kCuda ? offer.slots : 0);
  for (const std::string& gpu : offer.gpus) CheckName("a GPU's name", gpu);
  return offer;
}

// Its clock seems behind by the time that the call took to arrive.
Condition ConditionOf(const v1::PollRequest& request) {
  CheckRange("clock_ms", request.clock_ms(), 0, kMaxCount);
  CheckRange("free_bytes", request.free_bytes(), 0, std::numeric_limits<int64_t>::max());
  return {.clock_ahead = request.clock_ms() == 0 ? Time{} : Time(request.clock_ms()) - WallClock(),
          .free_bytes = request.free_bytes()};
}

// Each worker keeps a connection open.
void AllowManyConnections() {
  // A connection's buffers pass from thread to thread, and with a heap for each thread, every heap
  // would grow to hold them.
  mallopt(M_ARENA_MAX, 2);
  // The usual soft limit is 1,024.
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

using Generated = v1::WorkerService;

class WorkerService final : public Generated::WithCallbackMethod_Poll<
                                Generated::WithCallbackMethod_Report<Generated::Service>> {
 public:
  explicit WorkerService(const Backend& backend) : backend_(backend) { AllowManyConnections(); }

  grpc::ServerUnaryReactor* Poll(grpc::CallbackServerContext* context,
                                 const v1::PollRequest* request,
                                 v1::PollResponse* response) override {
    const auto ask = [&](Coordinator::Reply<Work> reply) {
      CheckRange("wait_ms", request->wait_ms(), 0, kMaxCount);
      backend_.coordinator.Poll({WorkerOf(*request), OfferOf(*request), ConditionOf(*request)},
                                request->known_revision(), Time(request->wait_ms()),
                                std::move(reply));
    };
    const auto fill = [this, response](const Work& work) {
      response->set_revision(work.revision);
      response->set_lease_ms(static_cast<int32_t>(backend_.coordinator.lease().count()));
      for (const AssignedRank& rank : work.ranks) Fill(rank, *response->add_assignments());
    };
    return ServeDeferred<Work>(backend_.tokens, *context, Role::kWorker, ask, fill);
  }

  grpc::ServerUnaryReactor* Report(grpc::CallbackServerContext* context,
                                   const v1::ReportRequest* request,
                                   v1::ReportResponse* response) override {
    const auto ask = [&](Coordinator::Reply<bool> reply) {
      backend_.coordinator.Report(ReportOf(*request), std::move(reply));
    };
    const auto fill = [this, response](bool current) {
      response->set_stale(!current);
      response->set_interval_ms(
          static_cast<int32_t>(backend_.coordinator.ReportInterval().count()));
    };
    return ServeDeferred<bool>(backend_.tokens, *context, Role::kWorker, ask, fill);
  }

  grpc::Status Leave(grpc::ServerContext* context, const v1::LeaveRequest* request,
                     v1::LeaveResponse* /*response*/) override {
    return Serve(backend_.tokens, *context, Role::kWorker,
                 [&] { backend_.coordinator.Leave(WorkerOf(*request)); });
  }

 private:
  void Fill(const AssignedRank& rank, v1::Assignment& wire) const {
    wire.mutable_id()->set_run(rank.id.run);
    wire.mutable_id()->set_attempt(rank.id.attempt);
    wire.mutable_id()->set_rank(rank.id.rank);
    wire.set_slot(rank.slot);
    wire.set_spec(rank.stored.spec);
    wire.set_execution(Serialize(rank.execution));
    // A probe has no dataset. Its path ends in a slash, so that evaluations still lie beside it.
    wire.set_dataset_dir((backend_.folder.datasets() / rank.stored.dataset).native());
    wire.set_run_dir(backend_.folder.run(rank.id.run).native());
    wire.set_rendezvous_host(rank.rendezvous_host);
    wire.set_rendezvous_port(rank.rendezvous_port);
    wire.set_stop(rank.stop);
    wire.mutable_evaluations()->Assign(rank.evaluations.begin(), rank.evaluations.end());
    wire.set_model(rank.model);
  }

  const Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(const Backend& backend) {
  return std::make_unique<WorkerService>(backend);
}

}  // namespace ablate::server
