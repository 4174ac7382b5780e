#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "common/rpc/link.h"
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

// The calls of the coordinator's WorkerService, in plain types and for any thread, though one poll
// at a time. Each is tried once, and throws as CheckCall does.
class CoordinatorLink {
 public:
  CoordinatorLink(Link& link, WorkerIdentity identity, WorkerProfile profile)
      : link_(link), identity_(std::move(identity)), profile_(std::move(profile)) {}

  PollAnswer Poll(const PollQuery& query, const std::stop_token& stop);
  Delivery Report(const RankId& id, const Batch& batch, const std::stop_token& stop);
  void Leave();

 private:
  template <typename Request>
  Request Signed() const;

  Link& link_;
  const WorkerIdentity identity_;
  const WorkerProfile profile_;
  std::weak_ptr<grpc::Channel> polled_on_;
  std::string own_address_;  // Toward that channel's coordinator.
};

}  // namespace ablate
