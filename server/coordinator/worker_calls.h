#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/events.h"
#include "server/coordinator/ledger.h"

// What a worker's calls read from the ledger and write to it. See worker_service.proto.
namespace ablate::server {

struct AssignedRank {
  RankId id;
  int slot = 0;
  Store::StoredSpec stored;
  Execution execution;
  std::string rendezvous_host;
  int rendezvous_port = 0;
  bool stop = false;
  std::vector<std::string> evaluations;
  std::string model;
};

struct Work {
  uint64_t revision = 0;
  std::vector<AssignedRank> ranks;
};

struct RankReport {
  WorkerId worker;
  RankId id;
  int64_t first_event = 0;
  std::vector<Event> events;
  int64_t log_offset = 0;
  std::string log;
};

uint64_t RevisionOfWork(const Scheduler& scheduler, const WorkerId& worker);
Work WorkOf(Ledger& ledger, const WorkerId& worker);

// False, and nothing is stored, if the rank is stale.
bool TakeReport(Ledger& ledger, const RankReport& report);

}  // namespace ablate::server
