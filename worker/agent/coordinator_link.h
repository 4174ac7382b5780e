#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "worker/agent/assignment.h"
#include "worker/agent/hardware.h"
#include "worker/agent/outbox.h"

namespace ablate {

struct WorkerIdentity {
  std::string id;           // Stays with the worker's folder.
  std::string incarnation;  // New at each start.
  std::string host;
};

// What a worker says of itself in every poll.
struct WorkerProfile {
  Slots slots;
  bool allows_code = false;
  std::filesystem::path dir;  // Whose free space it reports.
  std::string allocation;     // The id of its Slurm job, if any.
};

struct PollQuery {
  bool draining = false;
  uint64_t known_revision = 0;
  std::chrono::milliseconds wait{0};
};

struct PollAnswer {
  uint64_t revision = 0;
  std::vector<Assignment> assignments;
  std::chrono::milliseconds lease{0};
};

// See ReportResponse in worker_service.proto.
struct Delivery {
  bool stale = false;
  std::chrono::milliseconds interval{};
};

// The coordinator will never accept this request, however often it is sent.
class Rejected : public BadInput {
 public:
  using BadInput::BadInput;
};

// The calls of the coordinator's WorkerService, in plain types and for any thread. Each is tried
// once and throws Rejected, or as CheckCall does. After a failure, the next call reads the connect
// file anew.
class CoordinatorLink {
 public:
  CoordinatorLink(std::filesystem::path connect_file, WorkerIdentity identity,
                  WorkerProfile profile);

  PollAnswer Poll(const PollQuery& query, const std::stop_token& stop);
  Delivery Report(const RankId& id, const Batch& batch, const std::stop_token& stop);
  void Leave();

 private:
  struct Session;

  std::shared_ptr<Session> Connect();
  template <typename Method, typename Request, typename Response>
  void Call(const std::shared_ptr<Session>& session, Method method, Request& request,
            Response& response, std::chrono::milliseconds timeout, const std::stop_token& stop);

  const std::filesystem::path connect_file_;
  const WorkerIdentity identity_;
  const WorkerProfile profile_;
  std::mutex mutex_;
  std::shared_ptr<Session> session_;  // Guarded by mutex_; null after a failure.
};

}  // namespace ablate
