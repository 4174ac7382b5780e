#include <algorithm>
#include <format>
#include <set>
#include <thread>
#include <utility>

#include "ablate/v1/monitor_service.grpc.pb.h"
#include "common/base/error.h"
#include "common/rpc/status.h"
#include "server/coordinator/errors.h"
#include "server/metrics/sweep_grid.h"
#include "server/service/checks.h"
#include "server/service/services.h"
#include "server/service/token.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr Clock::duration kPictureInterval = std::chrono::seconds(1);
// A huge sweep gets fewer pictures, so that a watcher takes a tenth of a core at most.
constexpr int kRestForWork = 9;
constexpr std::chrono::milliseconds kHangUpCheck{50};
constexpr size_t kMaxSweeps = 8;
constexpr size_t kMaxFailureBytes = 1000;
constexpr int kMaxGpus = 256;

void Fill(const LiveRun& run, const RunLabel& label, v1::LiveRun& wire) {
  FillLabel(label, wire);
  wire.set_run(run.id);
  wire.set_stage(label.stage);
  wire.set_tuned(label.tuned);
  wire.set_attempt(run.attempt);
  wire.set_ranks(run.ranks);
  wire.set_step(run.step);
  wire.set_steps(run.steps);
  wire.set_evaluating(run.evaluating);
  if (run.readings.train_loss) wire.set_train_loss(*run.readings.train_loss);
  if (run.val_loss) wire.set_val_loss(*run.val_loss);
  if (run.readings.tokens_per_second) wire.set_tokens_per_second(*run.readings.tokens_per_second);
}

// Adds what is not stored.
void Fill(const Overview& overview, v1::WatchedSweep& wire) {
  for (const LiveRun& run : overview.runs) {
    for (const auto& [sweep, label] : *run.listings) {
      if (sweep == wire.name()) Fill(run, label, *wire.add_runs());
    }
  }
  for (const UnfinishedSweep& sweep : overview.sweeps) {
    if (sweep.summary.name() != wire.name()) continue;
    wire.set_why_waiting(Abridged(sweep.why_waiting, kMaxFailureBytes));
    wire.set_infeasible(sweep.infeasible);
  }
}

void Fill(const LiveWorker& worker, v1::WatchedWorker& wire) {
  wire.set_name(worker.summary.name);
  wire.set_device(worker.summary.offer.device);
  wire.set_state(StateName(worker.summary.state));
  wire.set_slots(worker.summary.offer.slots);
  wire.set_busy_slots(worker.summary.busy_slots);
  *wire.mutable_gpus() = worker.gpus;
}

// Those that run come first.
std::vector<std::string> SweepsOfInterest(const Overview& overview, const std::string& latest) {
  std::vector<std::string> names;
  for (const bool running : {true, false}) {
    for (const UnfinishedSweep& sweep : overview.sweeps) {
      if ((RunsIn(sweep.summary, "running") > 0) != running) continue;
      if (names.size() < kMaxSweeps) names.push_back(sweep.summary.name());
    }
  }
  if (!latest.empty() && std::ranges::count(names, latest) == 0) names.push_back(latest);
  return names;
}

void CheckGpus(const v1::ReportGpusRequest& request) {
  CheckRange("the number of GPUs", request.gpus_size(), 0, kMaxGpus);

  std::set<std::string> names;
  for (const v1::Gpu& wire : request.gpus()) {
    CheckName("a GPU's name", wire.name());
    // Prometheus would get one series twice.
    if (!names.insert(wire.name()).second) {
      throw BadInput(std::format("GPU {} is listed twice", wire.name()));
    }
  }
}

class MonitorService final : public v1::MonitorService::Service {
 public:
  explicit MonitorService(const Backend& backend) : backend_(backend) {}

  // Each watcher has a thread, which is all that a slow one holds up.
  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* writer) override {
    return Serve(backend_.tokens, *context, Role::kReader, [&] {
      if (!request->sweep().empty()) CheckName("the sweep's name", request->sweep());
      while (!context->IsCancelled()) {
        const Overview overview = backend_.coordinator.Observe();
        const Clock::time_point start = Clock::now();
        const v1::WatchResponse picture = Picture(request->sweep(), overview);
        const Clock::time_point end = Clock::now();
        if (!writer->Write(picture)) return;
        const auto next = end + std::max(kPictureInterval, (end - start) * kRestForWork);
        while (Clock::now() < next && !context->IsCancelled()) {
          std::this_thread::sleep_for(kHangUpCheck);
        }
      }
    });
  }

  grpc::Status ReportGpus(grpc::ServerContext* context, const v1::ReportGpusRequest* request,
                          v1::ReportGpusResponse* /*response*/) override {
    return Serve(backend_.tokens, *context, Role::kWorker, [&] {
      const WorkerId worker{.name = request->worker(), .incarnation = request->incarnation()};
      Check(worker);
      CheckGpus(*request);
      backend_.coordinator.ReportGpus(worker, request->gpus());
    });
  }

 private:
  v1::WatchResponse Picture(const std::string& sweep, const Overview& overview) const {
    const std::filesystem::path& dir = backend_.folder.path();
    v1::WatchResponse picture;
    for (const std::string& name :
         sweep.empty() ? SweepsOfInterest(overview, LatestSweep(dir)) : std::vector{sweep}) {
      try {
        v1::WatchedSweep grid = ReadSweepGrid(dir, name);
        Fill(overview, grid);
        *picture.add_sweeps() = std::move(grid);
      } catch (const NotFound&) {
        if (!sweep.empty()) throw;  // Else it was removed a moment ago.
      }
    }
    for (const LiveWorker& worker : overview.workers) Fill(worker, *picture.add_workers());
    picture.set_write_failure(overview.write_failure);
    picture.mutable_notices()->Assign(overview.notices.begin(), overview.notices.end());
    return picture;
  }

  const Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeMonitorService(const Backend& backend) {
  return std::make_unique<MonitorService>(backend);
}

}  // namespace ablate::server
