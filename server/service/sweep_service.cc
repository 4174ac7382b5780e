#include <malloc.h>

#include <climits>
#include <format>
#include <limits>
#include <optional>
#include <tuple>

#include "ablate/v1/sweep_service.grpc.pb.h"
#include "ablate/version.h"
#include "common/base/error.h"
#include "common/rpc/values.h"
#include "common/study/procedures/procedure.h"
#include "server/service/checks.h"
#include "server/service/deferred.h"
#include "server/service/services.h"
#include "server/store/query.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

// Together below the 4 MiB that gRPC receives.
constexpr size_t kFullResponseBytes = 512 << 10;
constexpr size_t kMaxRowBytes = 3 << 20;
constexpr size_t kRowFramingBytes = 5;

constexpr size_t kMaxReasonBytes = 1000;
constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();

void Fill(const WorkerSummary& worker, v1::WorkerStatus& wire) {
  wire.set_name(worker.name);
  wire.set_host(worker.offer.host);
  wire.set_device(worker.offer.device);
  wire.set_device_model(worker.offer.device_model);
  wire.set_slots(worker.offer.slots);
  wire.set_busy_slots(worker.busy_slots);
  wire.set_threads_per_slot(worker.offer.threads_per_slot);
  wire.set_state(StateName(worker.state));
  wire.set_reason(Abridged(worker.reason, kMaxReasonBytes));
  wire.set_silent_ms(worker.silent.count());
  wire.set_allows_code(worker.offer.allows_code);
  wire.set_clock_ahead_ms(worker.condition.clock_ahead.count());
  wire.set_free_bytes(worker.condition.free_bytes);
  wire.set_allocation(worker.offer.allocation);
  wire.set_version(worker.offer.version);
  wire.mutable_gpus()->Assign(worker.offer.gpus.begin(), worker.offer.gpus.end());
  wire.set_set_aside_slots(worker.set_aside_slots);
}

const std::string& TargetOf(const auto& request) {
  CheckName("the target's name", request.target());
  return request.target();
}

SeedRule RuleOf(const v1::SeedRule& wire) {
  CheckName("the metric of seed_rule", wire.metric());
  SeedRule rule{wire.min(), wire.max(), wire.margin(), wire.metric()};
  Validate(rule);
  return rule;
}

Origin OriginOf(const v1::Origin& wire) {
  if (!wire.user().empty() || !wire.path().empty()) {
    CheckName("the origin's user", wire.user());
    CheckName("the origin's path", wire.path(), PATH_MAX);
  }
  return {wire.user(), wire.path(), wire.replaces(), {}};
}

SweepDefined ReceiveSweep(grpc::ServerReader<v1::SubmitRequest>& reader, const Backend& backend) {
  SubmissionReader submission(backend.datasets);
  std::string sweep;
  int64_t total = 0;
  int priority = 0;
  Design design;
  Origin origin;
  size_t file_bytes = 0;
  for (v1::SubmitRequest part; reader.Read(&part);) {
    CheckName("the sweep's name", part.sweep());
    const auto heading = std::tuple(part.sweep(), part.total_runs(), part.priority());
    if (!sweep.empty() && heading != std::tie(sweep, total, priority)) {
      throw BadInput("the parts of a sweep must agree on its name, total_runs and priority");
    }
    if (!part.design().empty()) {
      if (!sweep.empty()) throw BadInput("design belongs in the first part of a sweep");
      design = ParseDesign(part.design());
    }
    if (part.has_seed_rule()) {
      if (!sweep.empty()) throw BadInput("seed_rule belongs in the first part of a sweep");
      design.seed_rule = RuleOf(part.seed_rule());
    }
    if (sweep.empty()) origin = OriginOf(part.origin());
    for (const auto& [path, text] : part.files()) {
      CheckName("a file's path", path, PATH_MAX);
      file_bytes += path.size() + text.size();
      if (path.size() + text.size() > kMaxOriginFileBytes || file_bytes > kMaxOriginBytes) {
        throw BadInput(std::format("a sweep's files may have {} MiB each, and {} MiB in all",
                                   kMaxOriginFileBytes >> 20, kMaxOriginBytes >> 20));
      }
      origin.files[path] = text;
    }
    std::tie(sweep, total, priority) = heading;
    for (const v1::Suite& suite : part.suites()) {
      submission.AddSuite({suite.digests().begin(), suite.digests().end()});
    }
    for (const v1::SweepRun& run : part.runs()) submission.Add(run);
  }
  if (std::ssize(submission.runs()) != total) {
    throw BadInput(std::format("the sweep was to have {} runs, but {} arrived", total,
                               submission.runs().size()));
  }
  if (total == 0) throw BadInput("the sweep has no runs");
  submission.Check(design);
  return backend.coordinator.Submit(sweep, priority, submission.runs(), design, origin);
}

void Send(const Table& table, grpc::ServerWriter<v1::QueryResponse>& writer) {
  v1::QueryResponse response;
  for (const std::string& column : table.columns) response.add_columns(Abridged(column, 1024));
  size_t bytes = response.ByteSizeLong();
  for (const std::vector<Value>& row : table.rows) {
    if (bytes >= kFullResponseBytes) {
      if (!writer.Write(response)) return;
      response.Clear();
      bytes = 0;
    }
    v1::Row& wire = *response.add_rows();
    for (const Value& value : row) ToWire(value, *wire.add_values());
    const size_t row_bytes = wire.ByteSizeLong();
    if (row_bytes > kMaxRowBytes) {
      throw BadInput(std::format("a row is larger than {} MiB; select less, or query with --dir",
                                 kMaxRowBytes >> 20));
    }
    bytes += row_bytes + kRowFramingBytes;
  }
  writer.Write(response);
}

class SweepService final
    : public v1::SweepService::WithCallbackMethod_GetStatus<v1::SweepService::Service> {
 public:
  explicit SweepService(const Backend& backend) : backend_(backend) {}

  grpc::Status HasDataset(grpc::ServerContext* context, const v1::HasDatasetRequest* request,
                          v1::HasDatasetResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser,
                 [&] { response->set_present(backend_.datasets.Has(request->digest())); });
  }

  grpc::Status PutDataset(grpc::ServerContext* context,
                          grpc::ServerReader<v1::PutDatasetRequest>* reader,
                          v1::PutDatasetResponse* /*response*/) override {
    return Serve(backend_.tokens, *context, Role::kUser, [&] {
      std::optional<Datasets::Upload> upload;
      for (v1::PutDatasetRequest piece; reader->Read(&piece);) {
        if (!upload) upload.emplace(backend_.datasets, piece.digest());
        if (piece.digest() != upload->digest()) throw BadInput("the pieces name several datasets");
        upload->Append(piece.file(), piece.data());
      }
      if (!upload) throw BadInput("no piece of a dataset was sent");
      upload->Commit();
    });
  }

  grpc::Status Submit(grpc::ServerContext* context, grpc::ServerReader<v1::SubmitRequest>* reader,
                      v1::SubmitResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser, [&] {
      const SweepDefined counts = ReceiveSweep(*reader, backend_);
      malloc_trim(0);  // Or the memory that a large sweep passed through stays with this thread.
      response->set_reused(counts.reused);
      response->set_added(counts.added);
      response->set_dropped(counts.dropped);
      response->set_in_reserve(counts.in_reserve);
    });
  }

  grpc::ServerUnaryReactor* GetStatus(grpc::CallbackServerContext* context,
                                      const v1::GetStatusRequest* request,
                                      v1::GetStatusResponse* response) override {
    const auto ask = [&](Coordinator::Reply<v1::GetStatusResponse> reply) {
      CheckRange("max_runs", request->max_runs(), 0, kMaxInt32);
      CheckRange("wait_ms", request->wait_ms(), 0, kMaxInt32);
      backend_.coordinator.GetStatus(*request, std::move(reply));
    };
    const auto fill = [response](v1::GetStatusResponse status) { *response = std::move(status); };
    return ServeDeferred<v1::GetStatusResponse>(backend_.tokens, *context, Role::kReader, ask,
                                                fill);
  }

  grpc::Status Cancel(grpc::ServerContext* context, const v1::CancelRequest* request,
                      v1::CancelResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser,
                 [&] { response->set_cancelled(Steer(Steering::kCancel, *request)); });
  }

  grpc::Status Pause(grpc::ServerContext* context, const v1::PauseRequest* request,
                     v1::PauseResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser,
                 [&] { response->set_paused(Steer(Steering::kPause, *request)); });
  }

  grpc::Status Resume(grpc::ServerContext* context, const v1::ResumeRequest* request,
                      v1::ResumeResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser,
                 [&] { response->set_resumed(Steer(Steering::kResume, *request)); });
  }

  grpc::Status Retry(grpc::ServerContext* context, const v1::RetryRequest* request,
                     v1::RetryResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser,
                 [&] { response->set_retried(Steer(Steering::kRetry, *request)); });
  }

  grpc::Status Remove(grpc::ServerContext* context, const v1::RemoveRequest* request,
                      v1::RemoveResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser, [&] {
      CheckName("the sweep's name", request->sweep());
      response->set_dropped(backend_.coordinator.Remove(request->sweep()));
    });
  }

  grpc::Status ListWorkers(grpc::ServerContext* context, const v1::ListWorkersRequest* /*request*/,
                           v1::ListWorkersResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kReader, [&] {
      backend_.coordinator.Read([&](const CommittedState& state) {
        for (const WorkerSummary& worker : state.scheduler.Workers())
          Fill(worker, *response->add_workers());
        const auto& [problems, waits] = state.provisioning;
        response->mutable_provisioning_problems()->Assign(problems.begin(), problems.end());
        response->mutable_provisioning_waits()->Assign(waits.begin(), waits.end());
      });
      response->set_free_bytes(
          static_cast<int64_t>(std::filesystem::space(backend_.folder.path()).available));
      response->set_version(ProductVersion());
      response->set_clock_ms(WallClock().count());
    });
  }

  grpc::Status Drain(grpc::ServerContext* context, const v1::DrainRequest* request,
                     v1::DrainResponse* response) override {
    return Serve(backend_.tokens, *context, Role::kUser, [&] {
      const auto workers = backend_.coordinator.Drain(TargetOf(*request), request->undo());
      response->mutable_workers()->Assign(workers.begin(), workers.end());
    });
  }

  grpc::Status Query(grpc::ServerContext* context, const v1::QueryRequest* request,
                     grpc::ServerWriter<v1::QueryResponse>* writer) override {
    return Serve(backend_.tokens, *context, Role::kReader, [&] {
      std::vector<Value> parameters;
      for (const v1::Value& wire : request->parameters()) parameters.push_back(FromWire(wire));
      const auto abandoned = [&] { return context->IsCancelled(); };
      Send(QueryDatabase(backend_.folder.path(), request->sql(), parameters,
                         {.abandoned = abandoned}),
           *writer);
    });
  }

 private:
  int64_t Steer(Steering action, const auto& request) const {
    if (!request.arm().empty()) CheckName("the arm", request.arm(), 32 << 10);
    return backend_.coordinator.Steer(action, TargetOf(request), request.arm());
  }

  const Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSweepService(const Backend& backend) {
  return std::make_unique<SweepService>(backend);
}

}  // namespace ablate::server
