#pragma once

#include <chrono>
#include <memory>

#include "server/coordinator/coordinator.h"
#include "server/coordinator/datasets.h"
#include "server/security/tokens.h"
#include "server/store/folder.h"

namespace grpc {
class Service;
}  // namespace grpc

// The edge of the coordinator: gRPC's types go no further in than this.
namespace ablate::server {

// What the services work with. It must outlive them.
struct Backend {
  const Folder& folder;
  Datasets& datasets;
  Coordinator& coordinator;
  const Tokens& tokens;
};

// Since 1970.
inline Time WallClock() {
  return std::chrono::floor<Time>(std::chrono::system_clock::now().time_since_epoch());
}

std::unique_ptr<grpc::Service> MakeMonitorService(const Backend& backend);
std::unique_ptr<grpc::Service> MakeSweepService(const Backend& backend);
std::unique_ptr<grpc::Service> MakeWorkerService(const Backend& backend);

}  // namespace ablate::server
