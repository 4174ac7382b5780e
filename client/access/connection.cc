#include "client/access/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <map>

#include "ablate/v1/sweep_service.grpc.pb.h"
#include "client/access/submission_wire.h"
#include "common/base/files.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/channel.h"
#include "common/rpc/values.h"

namespace ablate {
namespace {

using std::chrono::milliseconds;
using Stub = v1::SweepService::Stub;

constexpr milliseconds kCallTimeout = std::chrono::seconds(10);
// For calls whose work grows with the sweep.
constexpr milliseconds kLongCallTimeout = std::chrono::minutes(2);
// An upload gets this much longer for each part: a link of 1 MB/s is enough.
constexpr milliseconds kTimeForPart = std::chrono::seconds(1);

using DatasetFiles = std::map<std::string_view, MappedFile>;

void WritePieces(const std::string& digest, const DatasetFiles& files,
                 grpc::ClientWriter<v1::PutDatasetRequest>& writer) {
  v1::PutDatasetRequest piece;
  piece.set_digest(digest);
  for (const auto& [name, file] : files) {
    piece.set_file(name);
    for (size_t offset = 0; offset < file.bytes().size(); offset += kPartBytes) {
      piece.set_data(file.bytes().substr(offset, kPartBytes));
      if (!writer.Write(piece)) return;
    }
  }
  writer.WritesDone();
}

RunProgress FromWire(const v1::RunStatus& wire) {
  RunProgress run = {.run = wire.run(),
                     .variant = wire.variant(),
                     .placement = wire.placement(),
                     .seed = wire.seed(),
                     .grid = wire.grid(),
                     .state = wire.state(),
                     .attempts = wire.attempts(),
                     .step = wire.step(),
                     .steps = wire.steps(),
                     .worker = wire.worker(),
                     .reason = wire.reason(),
                     .ranks = wire.ranks(),
                     .infeasible = wire.infeasible()};
  if (wire.has_train_loss()) run.train_loss = wire.train_loss();
  if (wire.has_tokens_per_second()) run.tokens_per_second = wire.tokens_per_second();
  return run;
}

SweepProgress FromWire(const v1::SweepStatus& wire) {
  SweepProgress sweep = {.name = wire.name(),
                         .steps_done = wire.steps_done(),
                         .steps_total = wire.steps_total(),
                         .priority = wire.priority(),
                         .runs_in_reserve = wire.runs_in_reserve()};
  for (const auto& [state, count] : wire.runs_by_state()) sweep.runs_by_state[state] = count;
  for (const v1::RunStatus& run : wire.runs()) sweep.runs.push_back(FromWire(run));
  return sweep;
}

WorkerState FromWire(const v1::WorkerStatus& wire) {
  return {.name = wire.name(),
          .host = wire.host(),
          .device = wire.device(),
          .device_model = wire.device_model(),
          .slots = wire.slots(),
          .busy_slots = wire.busy_slots(),
          .threads_per_slot = wire.threads_per_slot(),
          .state = wire.state(),
          .reason = wire.reason(),
          .silent = milliseconds(wire.silent_ms()),
          .allows_code = wire.allows_code(),
          .clock_ahead = milliseconds(wire.clock_ahead_ms()),
          .free_bytes = wire.free_bytes(),
          .allocation = wire.allocation(),
          .version = wire.version(),
          .gpus = {wire.gpus().begin(), wire.gpus().end()},
          .set_aside_slots = wire.set_aside_slots()};
}

template <typename Request>
Request Targeting(const std::string& target) {
  Request request;
  request.set_target(target);
  return request;
}

}  // namespace

class Connection::Link {
 public:
  explicit Link(std::filesystem::path connect_file)
      : connect_file_(std::move(connect_file)), info_(ReadConnectFile(connect_file_)) {}

  Stub& Begin(grpc::ClientContext& context, milliseconds timeout) {
    if (lost_) Relocate();
    if (stub_ == nullptr) stub_ = v1::SweepService::NewStub(OpenChannel(info_));
    PrepareCall(context, info_, timeout);
    return *stub_;
  }

  void End(const grpc::Status& status) {
    lost_ = !status.ok();
    CheckCall(status, info_);
  }

  template <typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request, milliseconds timeout = kLongCallTimeout) {
    Response response;
    grpc::ClientContext context;
    End((Begin(context, timeout).*method)(&context, request, &response));
    return response;
  }

  void Put(const std::string& digest, const DatasetFiles& files) {
    milliseconds timeout = kLongCallTimeout;
    for (const auto& [name, file] : files)
      timeout += kTimeForPart * (file.bytes().size() / kPartBytes);
    v1::PutDatasetResponse response;
    grpc::ClientContext context;
    const auto writer = Begin(context, timeout).PutDataset(&context, &response);
    WritePieces(digest, files, *writer);
    End(writer->Finish());
  }

 private:
  void Relocate() {
    stub_.reset();
    // A coordinator that is on its way back may not have written the file yet.
    std::error_code ignored;
    if (std::filesystem::is_regular_file(connect_file_, ignored)) {
      info_ = ReadConnectFile(connect_file_);
    }
  }

  std::filesystem::path connect_file_;
  ConnectInfo info_;
  std::unique_ptr<Stub> stub_;
  bool lost_ = false;
};

Connection::Connection(std::filesystem::path connect_file)
    : link_(std::make_unique<Link>(std::move(connect_file))) {}

Connection::~Connection() = default;

bool Connection::HasDataset(const std::string& digest) {
  v1::HasDatasetRequest request;
  request.set_digest(digest);
  // The coordinator may have to read all of it. Keepalives end the call if it has been lost.
  return link_->Call(&Stub::HasDataset, request, std::chrono::hours(24)).present();
}

void Connection::PutDataset(const std::string& digest, const std::filesystem::path& dir) {
  DatasetFiles files;
  for (const std::string_view name : kDatasetFiles) files.emplace(name, dir / name);
  link_->Put(digest, files);
}

void Connection::PutEvaluation(const std::string& digest, const std::filesystem::path& file) {
  DatasetFiles files;
  files.emplace(kEvaluationFile, file);
  link_->Put(digest, files);
}

SubmitCounts Connection::Submit(const Submission& submission) {
  v1::SubmitResponse response;
  grpc::ClientContext context;
  const auto writer = link_->Begin(context, kLongCallTimeout).Submit(&context, &response);
  const auto write = [&](const v1::SubmitRequest& part) { return writer->Write(part); };
  // If the stream is broken, Finish gives the cause.
  if (ForEachPart(submission, write)) writer->WritesDone();
  link_->End(writer->Finish());
  return {.reused = response.reused(),
          .added = response.added(),
          .dropped = response.dropped(),
          .in_reserve = response.in_reserve()};
}

ServiceStatus Connection::GetStatus(const StatusRequest& request) {
  v1::GetStatusRequest wire;
  wire.set_sweep(request.sweep);
  wire.set_max_runs(request.max_runs);
  wire.set_after_revision(request.after_revision);
  wire.set_wait_ms(static_cast<int32_t>(request.wait.count()));
  const auto response = link_->Call(&Stub::GetStatus, wire, kCallTimeout + request.wait);
  ServiceStatus status = {.revision = response.revision(),
                          .workers = response.workers(),
                          .slots = response.slots(),
                          .notices = {response.notices().begin(), response.notices().end()}};
  for (const v1::SweepStatus& sweep : response.sweeps()) status.sweeps.push_back(FromWire(sweep));
  return status;
}

int64_t Connection::Pause(const std::string& target) {
  return link_->Call(&Stub::Pause, Targeting<v1::PauseRequest>(target)).paused();
}

int64_t Connection::Resume(const std::string& target) {
  return link_->Call(&Stub::Resume, Targeting<v1::ResumeRequest>(target)).resumed();
}

int64_t Connection::Retry(const std::string& target) {
  return link_->Call(&Stub::Retry, Targeting<v1::RetryRequest>(target)).retried();
}

int64_t Connection::Cancel(const std::string& target) {
  return link_->Call(&Stub::Cancel, Targeting<v1::CancelRequest>(target)).cancelled();
}

int64_t Connection::Remove(const std::string& sweep) {
  v1::RemoveRequest request;
  request.set_sweep(sweep);
  return link_->Call(&Stub::Remove, request).dropped();
}

void Connection::Reach() {
  grpc::ClientContext context;
  v1::GetStatusResponse response;
  const grpc::Status status =
      link_->Begin(context, kCallTimeout).GetStatus(&context, {}, &response);
  if (status.error_code() != grpc::StatusCode::PERMISSION_DENIED) link_->End(status);
}

WorkerList Connection::ListWorkers() {
  const auto now = [] {
    return std::chrono::floor<milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  };
  const milliseconds sent = now();
  const auto response = link_->Call(&Stub::ListWorkers, v1::ListWorkersRequest(), kCallTimeout);
  const milliseconds round_trip = now() - sent;
  WorkerList list = {.clock_ahead = milliseconds(response.clock_ms()) - (sent + round_trip / 2),
                     .round_trip = round_trip,
                     .free_bytes = response.free_bytes(),
                     .version = response.version()};
  for (const v1::WorkerStatus& wire : response.workers()) list.workers.push_back(FromWire(wire));
  return list;
}

std::vector<std::string> Connection::Drain(const std::string& target, bool undo) {
  auto request = Targeting<v1::DrainRequest>(target);
  request.set_undo(undo);
  const auto response = link_->Call(&Stub::Drain, request);
  return {response.workers().begin(), response.workers().end()};
}

Table Connection::Query(std::string_view sql, const std::vector<Value>& parameters) {
  v1::QueryRequest request;
  request.set_sql(sql);
  for (const Value& parameter : parameters) ToWire(parameter, *request.add_parameters());
  grpc::ClientContext context;
  const auto reader = link_->Begin(context, kLongCallTimeout).Query(&context, request);
  Table table;
  for (v1::QueryResponse response; reader->Read(&response);) {
    table.columns.insert(table.columns.end(), response.columns().begin(), response.columns().end());
    for (const v1::Row& row : response.rows()) {
      auto& values = table.rows.emplace_back();
      for (const v1::Value& value : row.values()) values.push_back(FromWire(value));
    }
  }
  link_->End(reader->Finish());
  return table;
}

}  // namespace ablate
