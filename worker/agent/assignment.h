#pragma once

#include <compare>
#include <filesystem>
#include <string>
#include <vector>

namespace ablate {

struct RankId {
  std::string run;
  int attempt = 0;
  int rank = 0;

  auto operator<=>(const RankId&) const = default;
};

// A rank that the coordinator wants this worker to run. See worker_service.proto.
struct Assignment {
  RankId id;
  int slot = 0;
  std::string spec;
  std::string execution;
  std::filesystem::path dataset_dir;
  std::filesystem::path run_dir;
  std::string rendezvous_host;
  int rendezvous_port = 0;
  bool stop = false;
  std::vector<std::string> evaluations;  // Digests. Empty if it trains.
  std::string model;
  std::filesystem::path initial_weights;  // Set by the worker, for a rank that needs them.
};

}  // namespace ablate
