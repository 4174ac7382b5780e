#pragma once

#include <grpcpp/channel.h>
#include <gtest/gtest.h>

#include <future>
#include <optional>

#include "ablate/token_shard.h"
#include "ablate/v1/sweep_service.grpc.pb.h"
#include "ablate/v1/worker_service.grpc.pb.h"
#include "common/core/identity/identity.h"
#include "common/rpc/channel.h"
#include "common/rpc/values.h"
#include "server/listener.h"
#include "tests/server/support.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {

using Sweeps = v1::SweepService::Stub;
using Workers = v1::WorkerService::Stub;
using Files = std::map<std::string, std::string>;

// Far beyond kCallTimeout, so a long poll that returns has been woken.
inline constexpr int kForever = 3'600'000;
inline constexpr Time kCallTimeout{55'000};

inline Files DatasetFiles(const std::string& text) {
  Files files;
  for (const auto name :
       {kTrainShard, kValidationShard, kTokenizerFile, kTokenizerConfigFile, kDatasetManifest}) {
    files[std::string(name)] = text;
  }
  return files;
}

inline std::string DigestOfFiles(const Files& files) {
  const test::TemporaryDirectory dir;
  for (const auto& [name, text] : files) dir.Write(name, text);
  return DigestOfDataset(dir.path());
}

inline Finished Success() { return {Outcome::kSucceeded, 300, {{"val_loss", 2.5}}, "model-1"}; }

inline v1::PollRequest PollOf(const std::string& worker, int slots = 1) {
  v1::PollRequest request;
  request.set_worker(worker);
  request.set_incarnation("1");
  request.set_host("host-" + worker);
  request.set_address(std::format("10.0.0.{}", worker.empty() ? 0 : int{worker[0]}));
  request.set_device_model("chip");
  request.set_slots(slots);
  request.set_device("cpu");
  request.set_threads_per_slot(2);
  return request;
}

inline v1::ReportRequest ReportOf(const std::string& worker, const v1::Assignment& assignment,
                                  const std::vector<Event>& events, int64_t first = 0) {
  v1::ReportRequest request;
  request.set_worker(worker);
  request.set_incarnation("1");
  *request.mutable_id() = assignment.id();
  request.set_first_event(first);
  for (const Event& event : events) request.add_events(Serialize(event));
  return request;
}

// A real coordinator on loopback that holds one dataset, called as any gRPC client would.
class ServiceTest : public ::testing::Test {
 protected:
  ServiceTest() {
    Start();
    Put(digest_, DatasetFiles("data"));
  }

  void Start(Time lease = Time(kForever)) {
    Stop();
    listener_.emplace(ServerOptions{.dir = dir_, .lease = lease});
    info_ = ReadConnectFile(dir_ / "connect.json");
    channel_ = OpenChannel(info_);
  }
  void Stop() { listener_.reset(); }

  template <typename Stub, typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) {
    Stub stub(channel_);
    grpc::ClientContext context;
    PrepareCall(context, info_, kCallTimeout);
    Response response;
    CheckCall((stub.*method)(&context, request, &response), info_);
    return response;
  }

  template <typename Request, typename Response>
  Response Stream(std::unique_ptr<grpc::ClientWriter<Request>> (Sweeps::*method)(
                      grpc::ClientContext*, Response*),
                  const std::vector<Request>& parts) {
    Sweeps stub(channel_);
    grpc::ClientContext context;
    PrepareCall(context, info_, kCallTimeout);
    Response response;
    const auto writer = (stub.*method)(&context, &response);
    for (const Request& part : parts) writer->Write(part);
    writer->WritesDone();
    CheckCall(writer->Finish(), info_);
    return response;
  }

  void Put(const std::string& digest, const Files& files) {
    std::vector<v1::PutDatasetRequest> pieces;
    for (const auto& [name, text] : files) {
      for (const std::string& half : {text.substr(0, 2), text.substr(2)}) {
        pieces.emplace_back().set_digest(digest);
        pieces.back().set_file(name);
        pieces.back().set_data(half);
      }
    }
    Stream(&Sweeps::PutDataset, pieces);
  }

  bool Has(const std::string& digest) {
    v1::HasDatasetRequest request;
    request.set_digest(digest);
    return Call(&Sweeps::HasDataset, request).present();
  }

  RunSpec Spec(int seed) const { return SmallSpec(seed, digest_); }

  // One part for each run.
  std::vector<v1::SubmitRequest> Parts(int runs, const std::string& grid = "{}") const {
    std::vector<v1::SubmitRequest> parts(runs);
    for (int seed = 0; seed < runs; ++seed) {
      parts[seed].set_sweep("s");
      parts[seed].set_total_runs(runs);
      v1::SweepRun& run = *parts[seed].add_runs();
      run.set_variant("standard");
      run.set_placement("uniform");
      run.set_grid(grid);
      run.set_spec(Serialize(Spec(seed)));
      run.set_execution(Serialize(Execution{}));
    }
    return parts;
  }

  v1::SubmitResponse Submit(int runs, const Execution& execution = {}, int priority = 0) {
    std::vector<v1::SubmitRequest> parts = Parts(runs);
    for (v1::SubmitRequest& part : parts) {
      part.set_priority(priority);
      part.mutable_runs(0)->set_execution(Serialize(execution));
    }
    return Stream(&Sweeps::Submit, parts);
  }

  v1::PollResponse Poll(const v1::PollRequest& request) { return Call(&Workers::Poll, request); }
  bool IsStale(const v1::ReportRequest& request) { return Call(&Workers::Report, request).stale(); }

  v1::Assignment Take(const std::string& worker) {
    return Poll(PollOf(worker)).assignments().at(0);
  }

  v1::GetStatusResponse GetStatus(const std::string& sweep = "", uint64_t after = 0) {
    v1::GetStatusRequest request;
    request.set_sweep(sweep);
    request.set_max_runs(5000);
    request.set_after_revision(after);
    request.set_wait_ms(kForever);
    return Call(&Sweeps::GetStatus, request);
  }

  template <typename Request, typename Response>
  Response Steer(grpc::Status (Sweeps::*method)(grpc::ClientContext*, const Request&, Response*),
                 const std::string& target) {
    Request request;
    request.set_target(target);
    return Call(method, request);
  }

  int64_t Cancel(const std::string& target) { return Steer(&Sweeps::Cancel, target).cancelled(); }

  std::vector<v1::QueryResponse> Query(const std::string& sql, const Value& parameter) {
    v1::QueryRequest request;
    request.set_sql(sql);
    ToWire(parameter, *request.add_parameters());
    grpc::ClientContext context;
    PrepareCall(context, info_, kCallTimeout);
    Sweeps stub(channel_);
    const auto reader = stub.Query(&context, request);
    std::vector<v1::QueryResponse> responses;
    for (v1::QueryResponse response; reader->Read(&response);) responses.push_back(response);
    CheckCall(reader->Finish(), info_);
    return responses;
  }

  // Starts a long poll, and returns once the coordinator holds it.
  std::future<v1::PollResponse> StartWaitingPoll(const std::string& worker) {
    v1::PollRequest request = PollOf(worker);
    request.set_known_revision(Poll(request).revision());
    request.set_wait_ms(kForever);
    request.set_threads_per_slot(3);  // A changed offer changes the status.
    const uint64_t revision = GetStatus().revision();
    auto poll = std::async(std::launch::async, [this, request] { return Poll(request); });
    GetStatus("", revision);
    return poll;
  }

  Coordinator& coordinator() { return listener_->coordinator(); }
  const fs::path& dir() const { return dir_; }
  const std::string& digest() const { return digest_; }
  ConnectInfo& info() { return info_; }

 private:
  test::TemporaryDirectory root_;
  fs::path dir_ = fs::canonical(root_.path()) / "service";
  std::string digest_ = DigestOfFiles(DatasetFiles("data"));
  std::optional<Listener> listener_;
  ConnectInfo info_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace ablate::server
