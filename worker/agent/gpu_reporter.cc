#include "worker/agent/gpu_reporter.h"

#include <grpcpp/channel.h>

#include <condition_variable>
#include <format>

#include "ablate/v1/monitor_service.grpc.pb.h"
#include "common/rpc/channel.h"
#include "worker/agent/log.h"
#include "worker/agent/nvml.h"

namespace ablate {
namespace {

constexpr std::chrono::seconds kInterval{5};
// The coordinator passes over a report that comes before the worker's first poll.
constexpr std::chrono::seconds kFirstDelay{1};

// False if asked to stop.
bool Rest(std::chrono::seconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

class Sender {
 public:
  explicit Sender(std::filesystem::path connect_file) : connect_file_(std::move(connect_file)) {}

  // A failure is passed over: the worker's polls tell the user, and the next report is soon due.
  void Send(const v1::ReportGpusRequest& request, const std::stop_token& stop) {
    try {
      if (!stub_) {
        info_ = ReadConnectFile(connect_file_);
        stub_ = v1::MonitorService::NewStub(OpenChannel(info_));
      }
      grpc::ClientContext context;
      PrepareCall(context, info_, kInterval);
      const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
      v1::ReportGpusResponse response;
      CheckCall(stub_->ReportGpus(&context, request, &response), info_);
    } catch (const Error&) {
      stub_.reset();
    }
  }

 private:
  const std::filesystem::path connect_file_;
  ConnectInfo info_;
  std::unique_ptr<v1::MonitorService::Stub> stub_;
};

}  // namespace

std::jthread StartGpuReporter(const std::filesystem::path& connect_file,
                              const WorkerIdentity& worker, const std::vector<std::string>& gpus) {
  if (gpus.empty()) return {};
  return std::jthread([connect_file, worker, gpus](const std::stop_token& stop) {
    try {
      const Nvml nvml;
      Sender sender(connect_file);
      for (auto pause = kFirstDelay; Rest(pause, stop); pause = kInterval) {
        v1::ReportGpusRequest request;
        request.set_worker(worker.id);
        request.set_incarnation(worker.incarnation);
        for (const std::string& name : gpus) *request.add_gpus() = nvml.Read(name);
        sender.Send(request, stop);
      }
    } catch (const std::exception& error) {
      WorkerLog(std::format("the use of the GPUs will not be shown: {}", error.what()));
    }
  });
}

}  // namespace ablate
