#include "worker/agent/gpu_reporter.h"

#include <format>

#include "ablate/v1/monitor_service.grpc.pb.h"
#include "common/rpc/call.h"
#include "worker/agent/log.h"
#include "worker/agent/nvml.h"

namespace ablate {
namespace {

constexpr std::chrono::seconds kInterval{5};
// The coordinator passes over a report that comes before the worker's first poll.
constexpr std::chrono::seconds kFirstDelay{1};

void Send(Link& link, const v1::ReportGpusRequest& request, const std::stop_token& stop) {
  try {
    Ask(link, &v1::MonitorService::Stub::ReportGpus, request, kInterval, stop);
  } catch (const Error&) {
    return;  // The worker's polls tell the user, and the next report is soon due.
  }
}

}  // namespace

std::jthread StartGpuReporter(Link& link, const WorkerIdentity& worker,
                              const std::vector<std::string>& gpus) {
  if (gpus.empty()) return {};
  return std::jthread([&link, worker, gpus](const std::stop_token& stop) {
    try {
      const Nvml nvml;
      for (auto pause = kFirstDelay; Rest(pause, stop); pause = kInterval) {
        v1::ReportGpusRequest request;
        request.set_worker(worker.id);
        request.set_incarnation(worker.incarnation);
        for (const std::string& name : gpus) *request.add_gpus() = nvml.Read(name);
        Send(link, request, stop);
      }
    } catch (const std::exception& error) {
      WorkerLog(std::format("the use of the GPUs will not be shown: {}", error.what()));
    }
  });
}

}  // namespace ablate
